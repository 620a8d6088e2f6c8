//! `validator table`.

use super::*;

const TABLE: &str = "table t.csv --group site --label y";

/// 200 rows of five interleaved sites, in which `a` tells much about the label and `b` nothing.
fn write(sandbox: &Sandbox, relabel: impl Fn(usize, bool) -> bool) {
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = "id,site,a,b,kind,y\n".to_owned();
    for row in 0..200 {
        let y = random.bool();
        let site = row % 5;
        let a = random.f64() + if y { 0.7 } else { 0.0 };
        text += &format!("{row},s{site},{a},{},plain,{}\n", random.f64(), u8::from(relabel(site, y)));
    }
    sandbox.write("t.csv", text);
}

#[test]
fn predictions_keep_the_input_order_and_give_the_gates() {
    let sandbox = Sandbox::new();
    write(&sandbox, |_, y| y);
    let printed = sandbox.json(&format!("validator {TABLE} --out out"));
    assert_eq!([&printed["verdict"], &printed["features"]], ["SUPPORTED", "a, b"]);
    let table = sandbox.table("out/predictions.parquet");
    assert_eq!(table.texts("site")[..6], ["s0", "s1", "s2", "s3", "s4", "s0"]);
    let [y, p, threshold, keep] = ["y", "p", "threshold", "keep"].map(|name| table.numbers(name));
    assert!((0..200).all(|row| (keep[row] == 1.0) == (p[row] >= threshold[row])));
    for (gate, label) in [(0, 1.0), (1, 0.0)] {
        let rows = (0..200).filter(|&row| y[row] == label);
        assert_eq!(
            printed["gates"][gate]["value"],
            rows.clone().filter(|&row| keep[row] == label).count() as f64 / rows.count() as f64
        );
    }
    assert!(!String::from_utf8(sandbox.read("out/report.html")).unwrap().contains("by_kept"));
    sandbox.fails(&format!("validator {TABLE} --out out"), 2, &["never replaced"]);
    assert_eq!(
        sandbox.json(&format!("validator {TABLE} --features b --out noise"))["verdict"],
        "NOT_SUPPORTED_AND_GATING_STOP"
    );

    write(&sandbox, |site, y| y != (site == 1));
    sandbox.ok(&format!("validator {TABLE} --out flipped"));
    let [a, b] = ["out", "flipped"].map(|out| stored(&sandbox, &format!("{out}/fold_models.json")));
    assert_eq!([0, 1, 2].map(|fold| a["folds"][fold] == b["folds"][fold]), [false, true, false]);
}

#[test]
fn forbidden_columns_and_faults_are_refused() {
    let sandbox = Sandbox::new();
    for (old, new, flags, cause) in [
        (",b,", ",truth_iou,", "", "`truth_iou` is forbidden"),
        ("", "", "--features a,id", "`id` is forbidden"),
        ("", "", "--features a,y", "`y` is forbidden"),
        ("", "", "--features a,kind", "not numeric"),
        ("y\n", "y\n900,s0,inf,1,plain,1\n", "", "not finite in row 1"),
        ("y\n", "y\n900,s0,1.2.3,1,plain,1\n", "", "`1.2.3`"),
        ("y\n", "y\n900,s0,1,1,plain,2\n", "", "holds `2`"),
        ("y\n", "y\n900,,1,1,plain,1\n", "", "row 1 has no `site`"),
        ("y\n", "y\n900,S0,1,1,plain,1\n", "", "`S0` and `s0`"),
        ("y\n", "y\n7,s0,1,1,plain,1\n", "", "duplicate id `7`"),
    ] {
        write(&sandbox, |_, y| y);
        edit(&sandbox, "t.csv", |text| text.replacen(old, new, 1));
        sandbox.fails(&format!("validator {TABLE} {flags} --out out"), 2, &[cause]);
    }
    edit(&sandbox, "t.csv", |text| {
        text.replace("plain,1", "5,1").replace("plain,0", "3,0").replacen("\n7,", "\n900,", 1)
    });
    sandbox.fails(&format!("validator {TABLE} --out out"), 2, &["`kind`", "copy of the label"]);
    assert!(!sandbox.path("out").exists());
    write(&sandbox, |site, y| y && site < 2);
    not_evaluable(&sandbox, TABLE, "out", "no row outside group `s0` and group `s1` has label 1");
}
