//! Reports in a real browser: labels fit and don't collide, tables are in view, figures save, and nothing loads or runs.

use super::report::labels::{JAPANESE, long_names, named};
use super::report::{full_run, hostile_table};
use crate::common::{Sandbox, exits};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --virtual-time-budget=20000 --dump-dom";

fn check(sandbox: &Sandbox, report: &str) {
    let html = String::from_utf8(sandbox.read(report)).unwrap();
    sandbox.write("checked.html", format!("{html}<script>{}</script>", include_str!("browser.js")));
    for width in [1280, 375] {
        // A window cannot be as narrow as a phone, but a frame can.
        let listen = "addEventListener('message', (event) => document.body.textContent = event.data)";
        let frame = format!("<iframe src=checked.html width={width} height=900></iframe>");
        sandbox.write("frame.html", format!("<script>{listen}</script><body>{frame}"));
        let profile = tempfile::tempdir().unwrap();
        let mut chromium = sandbox.program("chromium");
        chromium.args(FLAGS.split_whitespace()).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", profile.path().display())).arg("--window-size=1400,1000");
        let page = exits(chromium.arg(format!("file://{}", sandbox.path("frame.html").display())), 0).stdout;
        let body = page.rsplit_once("<body>").unwrap().1;
        let figures = html.matches("<svg ").count();
        assert!(
            figures > 0 && body.starts_with(&format!("checked {figures} figures; faults: []")),
            "at {width} px: {body:.3000}"
        );
    }
}

#[test]
#[ignore = "needs Chromium on the PATH"]
fn reports_look_right_in_chromium() {
    let run = full_run();
    run.ok("report out");
    check(&run, "out/report.html");
    let hostile = hostile_table();
    hostile.ok("report t.csv");
    check(&hostile, "t.html");
    for labelled in [named("手法", &JAPANESE), named(&long_names(1)[0], &long_names(3)), named("name", &long_names(30))]
    {
        labelled.ok("report t.csv");
        check(&labelled, "t.html");
    }
}
