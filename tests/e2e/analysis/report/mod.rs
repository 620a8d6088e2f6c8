//! What a report holds, how large it grows, and what it may overwrite.

mod figures;
pub mod labels;
mod page;
mod saving;
mod statements;

use super::{table, with_table};
use crate::common::{SMALL, Sandbox};
use page::Page;

/// A run with an infeasible cell, a gate, further tables and a figure of each kind.
pub fn full_run() -> Sandbox {
    let recipe = r#"
        [[gate]]
        name = "<b>rarer</b> is worse"
        analysis = "compare"
        metric = "est_nmse"
        between = "period=1,8"
        where = ["per=0.3"]
        field = "median_ratio"
        at_least = 1
        [[figure]]
        title = "My lines"
        metric = "mean_dist"
        x = "period"
        by = "estimator"
        y_label = "distance (m)"
        [[figure]]
        kind = "heatmap"
        metric = "mean_age"
        x = "per"
        y = "burst_len"
        [[figure]]
        kind = "fit"
        y = "mean_age"
        x = "period"
        by = "per"
        [[figure]]
        kind = "compare"
        metric = "est_nmse"
        between = "estimator=hold,model"
        by = "per"
    "#;
    let axes = "seed = [0, 1, 2]\nepochs = 3\nepisodes = 4\nper = [0, 0.3, 0.8]\nburst_len = [\"iid\", 2, 8]\n\
        period = [1, 2, 4, 8]\nestimator = [\"model\", \"hold\"]\n";
    let sandbox = Sandbox::new();
    sandbox.run(&format!("tables = [\"by_age\", \"training\"]\n{SMALL}{axes}{recipe}"), "out");
    sandbox
}

/// A table whose names and values would be markup, if they were not escaped.
pub fn hostile_table() -> Sandbox {
    let names = ["<script>document.title='run'</script>", "</svg><img src=x onerror=alert(1)>", "a&b \"c\" 'd'"];
    let settings: Vec<_> =
        names.iter().flat_map(|name| [1, 2, 4].map(|size| (name.replace('"', "\"\""), size))).collect();
    with_table(&table("<i>kind,size,<u>loss", 3, &settings, |seed, (name, size)| {
        format!("\"{name}\",{size},{}", (seed + 1.37) * f64::from(*size) + name.len() as f64)
    }))
}

#[test]
fn a_report_says_what_was_run_and_what_came_of_it() {
    let sandbox = full_run();
    assert_eq!(sandbox.ok("report out --figures svg").stdout, "out/report.html\n");
    let html = String::from_utf8(sandbox.read("out/report.html")).unwrap();
    let version = format!("computed by wmsweep {}", env!("CARGO_PKG_VERSION"));
    let sections = [
        "Gates",
        "Pairs of axes",
        "Power laws",
        "Paired comparisons",
        "train_loss against epoch",
        "est_nmse against age",
    ];
    for words in [&version, "24 infeasible", "SUPPORTED", "My lines", "distance (m)", "period (steps)", "iid"]
        .iter()
        .chain(&sections)
    {
        assert!(html.contains(*words), "{words}");
    }
    for absent in ["Not drawn", "NaN", "<b>rarer", " src=", "https://"] {
        assert!(!html.contains(absent), "{absent}");
    }
    assert_eq!(sandbox.files("svg").len(), html.matches("<svg ").count());
    assert!(sandbox.read("svg/grid-my-lines.svg").starts_with(b"<svg xmlns="));
    sandbox.ok("report out --figures svg");
    assert_eq!(sandbox.read("out/report.html"), html.as_bytes());
    sandbox.write("svg/grid-my-lines.svg", "mine").fails("report out --figures svg", 2, &["not a wmsweep figure"]);
}

#[test]
fn text_stays_text_and_other_pages_stay_whole() {
    let sandbox = hostile_table();
    sandbox.ok("report t.csv");
    let html = String::from_utf8(sandbox.read("t.html")).unwrap();
    assert!(html.contains("&lt;script&gt;") && html.contains("&lt;u&gt;loss"));
    assert!(["<script>document", "<img", "<i>", "<u>"].iter().all(|markup| !html.contains(markup)));
    sandbox.write("t.html", "mine").fails("report t.csv", 2, &["not a wmsweep report", "--out"]);
    assert_eq!(sandbox.read("t.html"), b"mine");
}

#[test]
fn policies_and_roll_outs_get_their_own_figures() {
    let arms = "[[arm]]\nperiod = [1, 2, 4]\n[[arm]]\npolicy = \"age\"\nage_threshold = [0, 1, 3]\n";
    let policies = format!("tables = [\"by_age\"]\n{SMALL}seed = [0, 1]\nestimator = \"hold\"\nper = 0.3\n{arms}");
    let horizons = "study = \"horizon\"\ntables = [\"curves\"]\n[grid]\nenv = \"pendulum\"\nseed = [0, 1]\nestimator = \"hold\"\nwindows = 16\n";
    let cases = [
        (
            policies.as_str(),
            ["est_nmse against attempt_rate", "paired on policy=periodic,age", "stationary_share against age"],
        ),
        (horizons, ["horizon against seed", "nmse against step", "est_omega against step"]),
    ];
    for (grid, titles) in cases {
        let sandbox = Sandbox::new();
        sandbox.run(grid, "out");
        sandbox.ok("report out");
        let html = String::from_utf8(sandbox.read("out/report.html")).unwrap();
        titles.iter().for_each(|title| assert!(html.contains(title), "{title}"));
        assert!(!html.contains("Rows were combined"), "a figure mixes settings");
    }
}

#[test]
fn figures_of_several_policies_say_what_they_show() {
    let axes = "seed = [0, 1]\nmodel = 'gaussian'\nepochs = 1\nepisodes = 4\nper = [0.01, 0.3, 0.999]\n\
        policy = ['periodic', 'age', 'conformal']\nperiod = [1, 2]\nage_threshold = [1, 2, 4]\n";
    let sandbox = Sandbox::new();
    sandbox.write("g.toml", format!("tables = ['envelope', 'by_age']\n{SMALL}{axes}"));
    assert!(sandbox.ok("run g.toml --out out").stdout.contains("--by policy,"));
    sandbox.ok("report out --figures svg");
    let page = Page::of(&sandbox, "out");
    page.figure("est_nmse, paired on policy=periodic,age").says(&["Not evaluable: a family has fewer than 3"]);
    assert!(!page.figure("est_nmse against age_threshold").has("Rows were combined"));
    page.figure("coverage and 1 - alpha against age").svg().says(&["1 - alpha"]);
    let saved = sandbox.files("svg").into_iter().find(|path| path.to_string_lossy().contains("stationary-share"));
    assert!(std::fs::read_to_string(saved.unwrap()).unwrap().contains("per=0.3"));
}

#[test]
fn odd_tables_get_a_report() {
    for csv in [
        "seed,y\n0,1\n",
        "seed,y\n0,1\n1,2\n2,-4\n",
        "seed,a,y\n0,1,\n0,2,\n1,1,\n1,2,\n",
        "seed,a,y\n0,1,0\n0,2,1e308\n1,1,0\n1,2,-1e308\n",
    ] {
        let sandbox = with_table(csv);
        sandbox.ok("report t.csv --metric y");
        assert!(!String::from_utf8(sandbox.read("t.html")).unwrap().contains("NaN"), "{csv}");
    }
}

#[test]
fn a_hundred_thousand_cells_make_a_small_report() {
    // Many axes, many seeds, and two long axes.
    for (seeds, radices) in [(10, vec![5, 5, 5, 5, 4, 4]), (2500, vec![8, 5]), (2, vec![250, 200])] {
        let cells: Vec<usize> = (0..radices.iter().product()).collect();
        let header: String = (0..radices.len()).map(|axis| format!("a{axis},")).collect();
        let sandbox = with_table(&table(&format!("{header}cell_id,status,u,v,w"), seeds, &cells, |seed, &cell| {
            let digits =
                radices.iter().scan(cell, |rest, radix| Some(std::mem::replace(rest, *rest / radix) % radix + 1));
            let y = 2.0 + (seed + cell as f64).sin();
            let status = if cell % 11 == 0 { "diverged" } else { "ok" };
            format!(
                "{}c{cell},{status},{y},{},{}",
                digits.map(|digit| format!("{digit},")).collect::<String>(),
                y * y,
                1.0 / y
            )
        }));
        sandbox.ok("report t.csv");
        let html = String::from_utf8(sandbox.read("t.html")).unwrap();
        println!("{seeds} seeds × {radices:?}: {} bytes", html.len());
        assert!(html.contains("100000 rows") && html.matches("<svg ").count() >= 10 && html.len() < 10_000_000);
    }
}
