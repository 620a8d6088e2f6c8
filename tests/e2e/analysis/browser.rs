//! Reports in a real browser: labels fit and don't collide, figures save, and nothing loads or runs.

use super::report::{full_run, hostile_table};
use crate::common::{Sandbox, exits};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --virtual-time-budget=20000 --dump-dom";

fn check(sandbox: &Sandbox, report: &str) {
    let html = String::from_utf8(sandbox.read(report)).unwrap();
    sandbox.write("checked.html", format!("{html}<script>{}</script>", include_str!("browser.js")));
    for width in [1200, 520] {
        let profile = tempfile::tempdir().unwrap();
        let mut chromium = sandbox.program("chromium");
        chromium.args(FLAGS.split_whitespace()).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        chromium.arg(format!("--user-data-dir={}", profile.path().display())).arg(format!("--window-size={width},900"));
        let page = exits(chromium.arg(format!("file://{}", sandbox.path("checked.html").display())), 0).stdout;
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
}
