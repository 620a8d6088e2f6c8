//! The forms that inputs come in, and their faults.

use super::*;

#[test]
fn a_softmax_in_any_layout_equals_its_planes() {
    let sandbox = Sandbox::new();
    // 3 × 2 pixels, each with the probabilities ½, ¼, ⅛ and ⅛, starting at its class.
    let classes = [1u8, 0, 2, 1, 3, 2];
    let p = |pixel: usize, class: usize| [0.5f32, 0.25, 0.125, 0.125][(class + 4 - usize::from(classes[pixel])) % 4];
    let first = (0..24).map(|at| p(at % 6, at / 6));
    let last = (0..24).map(|at| p(at / 4, at % 4));
    sandbox.write("first.npy", npy("<f4", false, "1, 4, 2, 3", first.flat_map(f32::to_le_bytes)));
    sandbox.write("last.npy", npy(">f8", false, "2, 3, 4", last.map(f64::from).flat_map(f64::to_be_bytes)));
    let by_column = [0, 3, 1, 4, 2, 5].map(|pixel| i64::from(classes[pixel]));
    sandbox.write("mask.npy", npy("<i8", true, "2, 3", by_column.into_iter().flat_map(i64::to_le_bytes)));
    for (name, value) in [("confidence.npy", 0.5f32), ("margin.npy", 0.25)] {
        sandbox.write(name, npy("<f4", false, "2, 3", value.to_le_bytes().repeat(6)));
    }
    let mut truth = Vec::new();
    let mut encoder = png::Encoder::new(&mut truth, 3, 2);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_depth(png::BitDepth::Two);
    encoder.set_palette(vec![200; 12]);
    encoder.write_header().unwrap().write_image_data(&[0b01_00_01_00, 0b01_00_00_00]).unwrap();
    sandbox.write("truth.png", truth).write("config.toml", "frames = 'frames.csv'");

    let forms = [
        ("softmax", "first.npy"),
        ("softmax", "last.npy"),
        ("mask,confidence,margin", "mask.npy,confidence.npy,margin.npy"),
    ];
    for (out, (columns, files)) in forms.iter().enumerate() {
        sandbox.write("frames.csv", format!("id,group,frame,truth,{columns}\na,g,7,truth.png,{files}\n"));
        sandbox.ok(&format!("validator prepare config.toml --out {out}"));
        let table = sandbox.table(&format!("{out}/prepared/component_table.parquet"));
        assert_eq!(table.texts("component_id"), ["g:7:1:0", "g:7:2:0"]);
        let found = ["confidence", "margin", "area", "x0", "truth_overlap"].map(|name| table.numbers(name));
        assert_eq!(found, [[0.5, 0.5], [0.25, 0.25], [2.0, 2.0], [0.0, 2.0], [2.0, 0.0]]);
    }
}

#[test]
fn faults_are_named_and_nothing_is_written() {
    let sandbox = scenes();
    let refused = |name: &str, content: Vec<u8>, words: &[&str]| {
        let whole = sandbox.read(name);
        sandbox.write(name, content).fails(&format!("validator all {CONFIG} --out out"), 2, words);
        assert!(!sandbox.path("out").exists());
        sandbox.write(name, whole);
    };
    let replaced = |name: &str, old: &str, new: &str, words: &[&str]| {
        refused(name, String::from_utf8(sandbox.read(name)).unwrap().replacen(old, new, 1).into(), words);
    };
    let frames = "synthetic/frames.csv";
    let boxes = "synthetic/boxes.csv";
    replaced(frames, "0003_mask.png", "gone.png", &["synthetic000-0003", "gone.png"]);
    replaced(frames, "synthetic000-0001", "synthetic000-0000", &["duplicate id", "rows 1 and 2"]);
    replaced(frames, "confidence,", "confidance,", &["did you mean `confidence`"]);
    replaced(frames, ",100000000,", ",inf,", &["timestamp"]);
    replaced(frames, ",100000000,", ",2024-05-01 9:59:59,", &["`2024-05-01 9:59:59`"]);
    replaced(frames, ",synthetic000,", ",Synthetic000,", &["`Synthetic000`", "letter case"]);
    replaced(frames, "confidence,", "conf,", &["`conf`", "would be ignored"]);
    replaced(CONFIG, "image_size = [192, 140]", "image_size = [96, 70]", &["beyond the image", "image_size"]);
    refused(boxes, "id,x0,y0,x1,y1\nsynthetic000-0000,0.1,0.2,0.5,0.9\n".into(), &["shares", "[1, 1]"]);
    replaced(frames, "street", "indoor", &["two roles"]);
    replaced(frames, "id,group,role", "id,group,mask_sha256", &["does not match its `mask_sha256`"]);
    replaced(boxes, "y1\n", "y1\nsynthetic000-0000,1,inf,3,4\n", &["boxes.csv", "`y0`", "not finite"]);
    replaced(boxes, "synthetic000-0000", "stranger", &["stranger"]);
    replaced(CONFIG, "frames = 32", "frames = 33", &["expects `frames` to be 33"]);
    replaced(CONFIG, "image_size", "# image_size", &["image_size"]);
    replaced(CONFIG, "boxes =", "boxs =", &["did you mean `boxes`"]);
    replaced(CONFIG, "format = 1", "format = 2", &["newer"]);
    replaced(CONFIG, "format = 1", "features = ['log_area', 'truth_iou']", &["`truth_iou` is forbidden"]);
    replaced(CONFIG, "format = 1", "gates.retention.at_least = 0", &["above 0"]);
    let mask = image(1, 2, "mask.png");
    let confidence = image(1, 2, "confidence.npy");
    refused(&mask, npy("|u1", false, "2, 3", [0; 6]), &["0002_mask.png", "3 × 2", "96 × 70"]);
    refused(&mask, npy("|u1", false, "70, 96", [255; 6720]), &["holds 255"]);
    refused(&mask, sandbox.read(&mask)[..60].into(), &["not a whole PNG"]);
    refused(&confidence, npy("<f4", false, "70, 96", f32::NAN.to_le_bytes().repeat(6720)), &["NaN", "finite"]);
    refused(&confidence, sandbox.read(&confidence)[..999].into(), &["does not fit its shape"]);

    for kind in ["truth.png", "mask.png", "confidence.npy", "margin.npy"] {
        sandbox.write(&image(3, 0, kind), sandbox.read(&image(0, 0, kind)));
    }
    sandbox.fails(&format!("validator all {CONFIG} --out out"), 2, &["identical images"]);
}

#[test]
fn frames_are_ordered_by_time_however_it_is_written() {
    let sandbox = scenes();
    sandbox.ok(&format!("validator prepare {CONFIG} --out numbers"));
    // Tenths of a second, as Python writes them: no fraction at 0, and here one frame in another zone.
    edit(&sandbox, "synthetic/frames.csv", |text| {
        let text =
            text.replace(",0,0,", ",0,2024-05-01T09:59:59Z,").replace(",300000000,", ",2024-05-01T08:59:59.3-01:00,");
        (1..8)
            .fold(text, |text, k| text.replace(&format!(",{k}00000000,"), &format!(",2024-05-01T09:59:59.{k}00000Z,")))
    });
    sandbox.ok(&format!("validator prepare {CONFIG} --out dates"));
    let [numbers, dates] =
        ["numbers", "dates"].map(|out| sandbox.table(&format!("{out}/prepared/component_table.parquet")));
    assert!(numbers == dates);
}

#[test]
fn absent_scores_are_pointed_out() {
    let sandbox = scenes();
    edit(&sandbox, "synthetic/frames.csv", |text| {
        text.lines().map(|line| format!("{}\n", line.rsplit_once(',').unwrap().0)).collect()
    });
    let note = "no `margin` in 32 of 32 frames";
    for stage in ["prepare --check", "all"] {
        assert!(sandbox.ok(&format!("validator {stage} {CONFIG} --out out")).stdout.contains(note));
    }
    assert!(String::from_utf8(sandbox.read("out/report.html")).unwrap().contains(note));
}

#[test]
fn a_zero_denominator_is_not_evaluable() {
    let sandbox = scenes();
    for (group, frame) in (1..4).flat_map(|group| (0..8).map(move |frame| (group, frame))) {
        repaint(&sandbox, &image(group, frame, "truth.png"), |class| class & 2);
    }
    not_evaluable(
        &sandbox,
        &format!("all {CONFIG}"),
        "a",
        "without group `synthetic000`: the raw masks have no true boundary",
    );
    (0..8).for_each(|frame| repaint(&sandbox, &image(0, frame, "truth.png"), |_| 0));
    not_evaluable(&sandbox, &format!("all {CONFIG}"), "b", "group `synthetic000` have no true pixel");
}
