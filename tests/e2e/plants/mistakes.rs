//! Bad plant files, and grids that ask of a plant what it lacks. Each is refused before any work.

use super::{SCALAR, UNFORCED, grid, with_plant};

#[track_caller]
fn assert_refused(plant: &str, grid: &str, words: &[&str]) {
    let sandbox = with_plant(plant);
    sandbox.write("grid.toml", grid).fails("run grid.toml --out out", 2, words);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_mistake_is_named_with_its_file_line_and_column() {
    let cases: [(String, &[&str]); 12] = [
        (SCALAR.replace("-gain*x", "-gian*x"), &["line 13, column 7", "`gian`"]),
        (SCALAR.replace("a*x + u", "a*x + * u"), &["line 11, column 12"]),
        (SCALAR.replace("[next]", "[next"), &["line 10"]),
        (SCALAR.replace("x = 0", "x = 0\ny = 0"), &["line 8, column 1", "`y`"]),
        (SCALAR.replace("weight", "period"), &["line 5, column 1", "`period` is the name of a study's"]),
        (SCALAR.replace("weight", "horizon"), &["line 5, column 1", "`horizon` is the name of a study's"]),
        (SCALAR.replace("power", "mean_age"), &["line 17, column 1", "another column `mean_age`"]),
        (SCALAR.replace("weight", "power_se"), &["line 17, column 1", "another column `power_se`"]),
        (format!("{SCALAR}[defaults]\nepoch = 3"), &["line 19, column 1", "did you mean `epochs`"]),
        (format!("{SCALAR}[defaults]\nper = 2"), &["line 19, column 1", "from 0 to 1"]),
        (format!("{SCALAR}[defaults]\nenv = 'uav'"), &["line 19, column 1", "set it in the grid"]),
        (format!("{SCALAR}[defaults]\nburst_len = 4\nburst_factor = 2"), &["line 19, column 1", "not both"]),
    ];
    for (plant, words) in cases {
        assert_refused(
            &plant,
            &grid("closed-loop", ""),
            &[&["grid.toml", "the plant file plant.toml, line"], words].concat(),
        );
    }
}

#[test]
fn a_grid_that_misnames_a_plant_or_its_parameters_is_refused() {
    let policy = |lines| grid("policy", lines);
    assert_refused(SCALAR, &policy("").replace("plant.toml", "absent.toml"), &["absent.toml", "cannot be read"]);
    assert_refused(SCALAR, &policy("").replace("plant.toml", "plant"), &["\"uav\"", "a plant file that ends in .toml"]);
    assert_refused(SCALAR, &policy("gian = 1"), &["did you mean `gain`"]);
    assert_refused(SCALAR, &policy("sigma = -1"), &["`sigma`", "from 0 up"]);
    assert_refused(SCALAR, &grid("tracking", "weights = 'plant.toml'"), &["`weights`", "is the grid's plant file"]);
    assert_refused(SCALAR, &grid("link", "gain = 1"), &["the link study does not use `gain`"]);
}

#[test]
fn a_refusal_says_what_the_plant_lacks() {
    let without_cost = SCALAR.replace("[task]\ncost =", "[let]\nunused =");
    assert_refused(UNFORCED, &grid("closed-loop", ""), &["needs a controller", "plant.toml"]);
    assert_refused(&without_cost, &grid("closed-loop", ""), &["needs a `cost`"]);
    assert_refused(&without_cost, &grid("policy", ""), &["needs a `reward` or a `cost`"]);
    assert_refused(UNFORCED, &grid("horizon", "behaviour = 'controller'"), &["`behaviour`", "needs a controller"]);
    assert_refused(SCALAR, &grid("tracking", "heldout_behaviour = 'ppo'"), &["`heldout_behaviour`", "one-hot"]);
    assert_refused(SCALAR, &grid("tracking", "policy = 'oracle'\nerror_target = 'position'"), &["needs a `position`"]);
}
