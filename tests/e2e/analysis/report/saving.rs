//! Saved figures keep their names, stale ones go, and nothing of the user's is lost.

use std::fs;

use super::labels::named;
use crate::common::Sandbox;

fn saved(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files("svg").iter().map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect()
}

#[test]
fn a_figure_keeps_its_name_and_a_stale_one_goes() {
    let sandbox = named("手法", &["a", "b"]);
    sandbox.ok("report t.csv --figures svg");
    assert!(saved(&sandbox).contains(&"t-loss-against-手法.svg".to_owned()));
    let earlier = sandbox.read("svg/t-loss-against-lr.svg");

    sandbox.ok("report t.csv --figures svg --where 手法=b").says(&["removed", "t-loss-against-手法.svg"]);
    assert_eq!(
        saved(&sandbox),
        ["t-loss-against-lr.svg", "t-loss-as-a-power-of-lr.svg", "t-loss-paired-on-lr-1-16.svg"]
    );
    assert_ne!(sandbox.read("svg/t-loss-against-lr.svg"), earlier);
}

#[test]
fn titles_that_spell_one_name_get_a_file_each() {
    let sandbox = named("method", &["a", "b"]);
    sandbox.ok("report t.csv --figures svg --metric loss+lr --metric loss*lr");
    let html = String::from_utf8(sandbox.read("t.html")).unwrap();
    assert_eq!(saved(&sandbox).len(), html.matches("<svg ").count());
    let contents = || {
        let files = saved(&sandbox).into_iter().filter(|name| name.contains("against"));
        files.map(|name| sandbox.read(&format!("svg/{name}"))).collect::<Vec<_>>()
    };
    let before = contents();
    sandbox.ok("report t.csv --figures svg --metric loss*lr --metric loss+lr");
    assert!(before.len() == 4 && before == contents(), "a name passed to another figure");
}

#[test]
fn only_an_untouched_figure_of_the_same_run_is_removed_or_replaced() {
    let sandbox = named("method", &["a", "b"]);
    sandbox.write("other.csv", sandbox.read("t.csv")).ok("report other.csv --figures svg");
    sandbox.ok("report t.csv --figures svg");
    let figure = String::from_utf8(sandbox.read("svg/t-loss-against-method.svg")).unwrap();
    let edited = figure.replace(">loss<", ">Loss<");
    let numbered = &figure[..figure.find("<!--").unwrap()];
    let files = [
        ("t-loss-against-method.svg", edited.as_str()),
        ("figure-3.svg", &figure),
        ("02-loss-against-method.svg", numbered),
        ("t-sketch.svg", "<svg/>"),
        ("paper.tex", "mine"),
    ];
    files.iter().for_each(|(name, content)| _ = sandbox.write(&format!("svg/{name}"), content));
    std::os::unix::fs::symlink("t-loss-against-lr.svg", sandbox.path("svg/link.svg")).unwrap();

    let before = sandbox.read("svg/t-loss-against-lr.svg");
    sandbox.fails("report t.csv --figures svg --where lr>1", 2, &["t-loss-against-method.svg", "has been edited"]);
    assert_eq!(sandbox.read("svg/t-loss-against-lr.svg"), before);

    let printed = sandbox.ok("report t.csv --figures svg --where method=a");
    printed.says(&["may show earlier results", "figure-3.svg", "02-loss-against-method.svg"]);
    files.iter().for_each(|(name, content)| assert_eq!(sandbox.read(&format!("svg/{name}")), content.as_bytes()));
    assert!(fs::exists(sandbox.path("svg/link.svg")).unwrap());
    assert!(fs::exists(sandbox.path("svg/other-loss-against-method.svg")).unwrap());
    assert!(!fs::exists(sandbox.path("svg/t-loss-over-lr-and-method.svg")).unwrap());
}

#[test]
fn a_file_is_never_named_for_another_format() {
    let sandbox = named("method", &["a", "b"]);
    for name in ["fig.pdf", "fig.svg", "fig.PNG"] {
        sandbox.fails(&format!("report t.csv --out {name}"), 2, &["is an HTML file", "fig.html", "--figures"]);
        assert!(!fs::exists(sandbox.path(name)).unwrap());
    }
    sandbox.ok("report t.csv --out page.HTM");
}
