//! Names and labels reach their figures whole, whatever they hold.

use super::Page;
use crate::analysis::{table, with_table};
use crate::common::Sandbox;

/// A table in which `loss` is 2 to the power of a name's index, times `lr`, times a little more in each seed.
pub fn named(column: &str, names: &[impl AsRef<str>]) -> Sandbox {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let settings: Vec<_> = (0..names.len()).flat_map(|index| [1, 4, 16].map(|lr| (index, lr))).collect();
    with_table(&table(&format!("{},lr,loss", quoted(column)), 3, &settings, |seed, &(index, lr)| {
        let loss = 2f64.powi(index as i32) * f64::from(lr) * (1.01 + 0.02 * seed);
        format!("{},{lr},{loss}", quoted(names[index].as_ref()))
    }))
}

pub fn long_names(count: usize) -> Vec<String> {
    (0..count)
        .map(|index| format!("checkpoints/HalfCheetah-medium-replay-v2/WMWMWMWMWMWMWMWMWMWMWMWM-{index}"))
        .collect()
}

pub const JAPANESE: [&str; 5] = [
    "確率的勾配降下法",
    "適応モーメント推定",
    "正則化付き最適化",
    "提案手法その一",
    "提案手法その二（学習率の減衰と勾配の切り詰めあり）",
];

#[test]
fn operators_in_names_and_values_change_no_figure() {
    let plain = Page::of(&named("pair", &["a", "b"]), "t.csv");
    let cases = [
        ("src->tgt", ["en>de", "en>fr"]),
        ("k=v", ["a,b", "a,c"]),
        ("x<=1 and !y", ["'a'", "a"]),
        ("`q`, \"r\"", ["lr", "null"]),
    ];
    for (column, names) in cases {
        let page = Page::of(&named(column, &names), "t.csv");
        assert_eq!(page.0.matches("<svg ").count(), plain.titles().len(), "{column}: {:#?}", page.titles());
        let paired = page.figure(&format!("loss, paired on {column}={}", names.join(",")));
        assert_eq!(paired.column("median_ratio"), [2.0; 3], "{column}");
    }
}

#[test]
fn a_held_value_is_the_one_that_the_figure_names() {
    let names = ["a,b", "a", "b"];
    let settings: Vec<_> = (0..3).flat_map(|name| (1..=12).map(move |cell| (name, cell))).collect();
    let sandbox = with_table(&table("k=v,x,y,loss", 2, &settings, |seed, &(name, cell)| {
        format!("\"{}\",{},{},{}", names[name], cell % 3, cell % 4, 100.0 * name as f64 + 0.5 + seed)
    }));
    let figure = Page::of(&sandbox, "t.csv --metric loss").figure("loss over y and x");
    figure.svg().says(&["at k=v=a,b"]);
    assert_eq!(figure.column("mean"), [1.0; 12]);
}

#[test]
fn no_label_is_cut_or_left_out() {
    let close = ["0.100001", "0.100002"].map(str::to_owned).to_vec();
    for names in [long_names(3), long_names(30), JAPANESE.map(str::to_owned).to_vec(), close] {
        let page = Page::of(&named("a column with a name that is longer than the side of any figure", &names), "t.csv");
        let map = page.figures().into_iter().find(|figure| figure.has("loss over")).unwrap();
        map.svg().says(&names.iter().map(String::as_str).collect::<Vec<_>>());
        map.svg().says(&["a column with a name that is longer than the side of any figure"]);
        assert!(!page.0.contains("…</text>"));
    }
}

#[test]
fn an_eighth_line_is_drawn_and_a_figure_that_thins_says_so_itself() {
    let names: Vec<String> = (0..25).map(|index| format!("method{index:02}")).collect();
    let eight = Page::of(&named("method", &names[..8]), "t.csv").figure("loss against lr").svg();
    eight.says(&names[..8].iter().map(String::as_str).collect::<Vec<_>>());
    assert!(eight.0.contains("stroke-dasharray") && !eight.has("Only"));
    let all = Page::of(&named("method", &names), "t.csv").figure("loss against lr").svg();
    all.says(&["Only 21 of the 25 lines are drawn"]);
}
