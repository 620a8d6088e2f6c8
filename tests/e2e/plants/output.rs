//! What a user reads after sweeping a plant of their own.

use super::{SCALAR, grid, with_plant};

const SHORT: &str = "estimator = 'physics'\nepisodes = 4\nsteps = 20\nseed = [0, 1]\n";

#[test]
fn the_report_and_the_trace_show_the_plants_own_metric_and_none_of_the_drones_words() {
    let sandbox = with_plant(&SCALAR.replace("[task]", "[task]\ndistance = 'abs(x)'"));
    let text = |name| String::from_utf8(sandbox.read(name)).unwrap();
    let rows = sandbox.run(&grid("closed-loop", &format!("{SHORT}per = [0.1, 0.3]")), "out");
    sandbox.ok(&format!("trace out {} --picture episode.svg", rows.texts("cell_id")[0]));
    sandbox.ok("report out");
    assert!(text("episode.svg").contains("distance"));
    for words in ["(m)", "drone", " wind ", "an escape"] {
        assert!(!text("episode.svg").contains(words) && !text("out/report.html").contains(words), "{words}");
    }

    sandbox.run(&grid("tracking", &format!("{SHORT}per = [0.1, 0.3]")), "tracked");
    sandbox.ok("report tracked");
    assert!(text("tracked/report.html").contains("power against per"));

    let rows = sandbox.run(&format!("study = 'closed-loop'\n[grid]\n{SHORT}"), "drone");
    sandbox.ok(&format!("trace drone {} --picture episode.svg", rows.texts("cell_id")[0]));
    assert!(text("episode.svg").contains("distance (m)"));
}

#[test]
fn a_run_ends_with_the_commonest_reason_why_rows_are_not_ok() {
    let sandbox = with_plant(SCALAR);
    sandbox.write("grid.toml", grid("closed-loop", &format!("{SHORT}burst_len = 2\nper = [0.1, 0.9]")));
    let summary = sandbox.ok("run grid.toml --out out").stdout;
    assert!(summary.contains("in 2 rows: per 0.9 needs a burst_len of at least 9"), "{summary}");
    assert!(!sandbox.ok("run grid.toml --out out --set per=0.1").stdout.contains("reason"));
}
