//! Figures draw the right metric, interval and budget, and draw them in the right place.

use super::Page;
use crate::analysis::{table, with_table};
use crate::common::{SMALL, Sandbox};

#[test]
fn an_interval_on_a_log_axis_is_a_factor_either_way() {
    // Student's interval for these runs from −2.1 to 9.7 times x.
    let seeds = [0.5, 1.0, 1.5, 4.0, 12.0];
    for xs in [[1.0, 100.0], [1.0, 2.0]] {
        let sandbox = with_table(&table("x,y", 5, &xs, |seed, x| format!("{x},{}", x * seeds[seed as usize])));
        let page = Page::of(&sandbox, "t.csv --metric y");
        let figure = page.figure("y against x");
        // From NumPy and SciPy: mean · exp(±t · √(v/5 + v²/8)), with v the variance of the logs.
        assert_eq!(
            [figure.column("ci_low")[0], figure.column("mean")[0], figure.column("ci_high")[0]],
            [0.4374, 3.8, 33.02]
        );
        assert!(!page.has("cannot be trusted"));
    }
}

#[test]
fn an_interval_on_a_linear_axis_is_that_of_stats() {
    let sandbox = with_table(&table("x,y", 5, &[1.0, 2.0], |seed, x| format!("{x},{}", x + 0.1 * seed)));
    let drawn = Page::of(&sandbox, "t.csv --metric y").figure("y against x").column("ci_low")[0];
    let printed = sandbox.json("stats t.csv --metric y")[0]["ci_low"].as_f64().unwrap();
    assert!((drawn - printed).abs() < 1e-3, "{drawn} {printed}");
}

#[test]
fn the_closed_loop_is_judged_by_its_cost() {
    let sandbox = Sandbox::new();
    let axes = "seed = [0, 1, 2]\nestimator = 'hold'\nepisodes = 24\nper = 0.5\nperiod = 8\nburst_len = [2, 32]\n";
    sandbox.run(&format!("study = 'closed-loop'\n[grid]\nheldout_episodes = 4\n{axes}"), "out");
    let page = Page::of(&sandbox, "out");
    assert_eq!(page.titles()[0], "cost against burst_len");
    assert!(page.figure("cost, paired on burst_len=2,32").column("median_ratio")[0] > 1.0);
    assert!(!page.figure("cost against burst_len").has("Hollow"));
    page.figure("est_nmse against burst_len").svg().says(&["Hollow markers are cut short by early ends"]);

    // Over the survivors alone long bursts look better, and the figure itself must not let that stand.
    let survivors = Page::of(&sandbox, "out --metric mean_dist").figure("mean_dist, paired on burst_len=2,32");
    survivors.svg().says(&["A row is withheld"]);
    survivors.says(&["burst_len=32 lost"]);
    let asked_for =
        Page::of(&sandbox, "out --metric mean_dist --survivors").figure("mean_dist, paired on burst_len=2,32");
    assert!(asked_for.column("median_ratio")[0] < 1.0 && asked_for.svg().has("Hollow markers flatter"));
}

/// Two policies whose error is 1/attempts alike. The second gets a third of its packets through, and the first all.
fn policies(rates: &[f64]) -> Page {
    let settings: Vec<_> =
        ["periodic", "age"].iter().flat_map(|policy| rates.iter().map(move |it| (*policy, *it))).collect();
    let header = "policy,period,cell_id,attempt_rate,delivery_rate,est_nmse";
    let sandbox = with_table(&table(header, 3, &settings, |seed, &(policy, rate)| {
        let delivered = if policy == "age" { rate / 3.0 } else { rate };
        format!("{policy},{},c,{rate},{delivered},{}", 1.0 / rate, (1.0 + 0.1 * seed) * 0.001 / rate)
    }));
    Page::of(&sandbox, "t.csv")
}

#[test]
fn policies_are_compared_at_equal_attempts() {
    let page = policies(&[1.0, 0.5, 0.25, 0.125, 0.0625]);
    let comparison = page.figure("est_nmse, paired on policy=periodic,age");
    comparison.svg().says(&["at equal attempt_rate"]);
    assert_eq!(comparison.column("median_ratio"), [1.0]);
    assert!(!page.has("equal delivery") && !page.has("against delivery_rate"));
}

#[test]
fn points_stand_at_their_measured_budget_even_if_no_rate_is_swept() {
    for rates in [&[1.0, 0.5, 0.25][..], &[0.5]] {
        let figure = policies(rates).figure("est_nmse against attempt_rate").svg();
        // Bars, dots and markers of both policies share their places along x; the legend's lie above the frame.
        let marks = figure.parts("<path d=\"M", "\"").into_iter().map(|path| path.0);
        let dots: Vec<String> = marks.filter(|path| path.contains("h.01")).collect();
        let bars = figure.parts("<polyline points=\"", "/>").into_iter().filter(|it| it.0.contains("width=\"1.1\""));
        let mut places: Vec<String> = bars.map(|bar| bar.0.split(',').next().unwrap().to_owned()).collect();
        assert_eq!((dots.len(), places.len()), (2, 2 * rates.len()));
        places
            .extend(dots.iter().flat_map(|path| path.split('M')).map(|dot| dot.split(' ').next().unwrap().to_owned()));
        places.sort();
        places.dedup();
        assert_eq!(places.len(), rates.len(), "{places:?}");
    }
}

#[test]
fn a_method_is_not_left_out_for_lacking_the_setting_of_another() {
    let settings = [
        "net,8,1", "net,8,2", "net,16,1", "net,16,2", "net,32,1", "net,32,2", "hold,,1", "hold,,2", "zero,,1",
        "zero,,2",
    ];
    let sandbox = with_table(&table("method,width,x,cell_id,loss", 2, &settings, |seed, setting| {
        format!("{setting},c,{}", seed + setting.len() as f64)
    }));
    let page = Page::of(&sandbox, "t.csv");
    let figure = page.figure("loss against x");
    figure.svg().says(&["at width=16", "net", "hold", "zero"]);
    assert_eq!(figure.column("mean"), [7.5, 7.5, 8.5, 8.5, 7.5, 7.5]);
    assert!(!page.has("Not evaluable") && !page.has("Rows were combined"), "{}", page.text());
}

#[test]
fn policies_in_different_arms_share_a_figure() {
    let arms = "[[arm]]\nname = 'phase'\nperiod = [4, 8]\nphase = [0, 1]\n[[arm]]\nname = 'jitter'\nperiod = [4, 8]\n\
        jitter = [0, 1]\n[[arm]]\nname = 'random'\npolicy = 'random'\nperiod = [4, 8]\ndraw = [0, 1]\n";
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SMALL}seed = [0, 1]\nestimator = 'hold'\nepisodes = 2\n{arms}"), "out");
    let page = Page::of(&sandbox, "out");
    assert_eq!(page.figure("cost against attempt_rate").column("attempt_rate"), [0.25, 0.125, 0.25, 0.125]);
    page.figure("cost, paired on policy=periodic,random").says(&["fewer than 3 usable points"]);
    assert!(!page.has("--where") && !page.has("Rows were combined"), "{}", page.text());
}
