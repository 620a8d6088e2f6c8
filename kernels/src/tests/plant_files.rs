//! Reading plant files: their mistakes, their limits and their identities.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use std::sync::Arc;

use crate::episodes::SingleSteps;
use crate::math::random::{Purpose, Stream};
use crate::{BUILT_IN_PLANTS, Env, Place, Plant, PlantError};

const SPRING: &str = "\
[parameters]
k = 1.0
price = 0.1
[states]
x = 'uniform(-0.5, 0.5)'
v = 0
[inputs]
force = [-1, 1]
[let]
pull = '-k*x - drag'
drag = '0.1*v'
[next]
v = 'v + 0.1*(pull + force) + 0.01*normal()'
x = 'x + 0.1*next.v'
[controller]
force = '-2*x - v'
[task]
cost = 'x^2 + price*force^2'
";

fn edited(old: &str, new: &str) -> Result<Plant, PlantError> {
    assert!(SPRING.contains(old), "{old}");
    Plant::parse(&SPRING.replacen(old, new, 1))
}

#[test]
fn each_mistake_is_named_with_its_place() {
    let mistakes = [
        ("-k*x", "-k*y", (10, 12), "`y` is not declared"),
        ("(pull +", "(Pull +", (13, 15), "did you mean `pull`"),
        ("0.1*v'", "0.1*pull'", (11, 13), "defined through itself"),
        ("v + 0.1*(", "next.x + 0.1*(", (13, 6), "defined through itself"),
        ("x = 'x + 0.1*next.v'\n", "", (5, 1), "`x` has no line under [next]"),
        ("x = 'x + 0.1*next.v'", "x = 0\ny = 0", (15, 1), "`y` is no state"),
        ("drag = ", "age = 1\ndrag = ", (11, 1), "`age` is reserved"),
        ("drag = ", "pi = 1\ndrag = ", (11, 1), "a word of the expression language"),
        ("drag = ", "k = 1\ndrag = ", (11, 1), "also declared at line 2, column 1"),
        ("drag = ", "unused = 'z'\ndrag = ", (11, 11), "`z` is not declared"),
        ("-2*x - v", "-2*x - ", (16, 17), "end"),
        ("-2*x - v", "-2*next.x", (16, 13), "known only in"),
        ("v = 0", "v = 'force'", (6, 6), "a start cannot depend on `force`"),
        ("[-1, 1]", "[1, -1]", (8, 10), "lower limit is above"),
        ("[-1, 1]", "[-1, 'x']", (8, 15), "cannot depend on `x`"),
        ("[-1, 1]", "1", (8, 1), "a lower and an upper limit"),
        ("k = 1.0", "k = { default = 1, min = 2 }", (2, 1), "from 2 to inf"),
        ("[task]", "[task]\nends = 'x > 1'", (18, 9), "needs `end_cost`"),
        ("[task]", "[task]\nposition = ['x', 'x']", (18, 18), "in `position` twice"),
        ("[task]", "[task]\nends = 'x > 1'\nend_cost = inf", (19, 1), "`end_cost` must be finite"),
        ("[-1, 1]", "{ random = [0, inf] }", (8, 24), "must be finite"),
        ("[task]", "[tusk]", (17, 2), "`tusk` is not a section"),
        ("v = 0", "v = 2*k", (6, 6), "this is not TOML"),
    ];
    for (old, new, (line, column), words) in mistakes {
        let error = edited(old, new).unwrap_err();
        assert!(error.place == Place { line, column } && error.message.contains(words), "{new}: {error}");
    }
}

#[test]
fn only_what_changes_a_number_changes_a_hash() {
    let hashes = |plant: Plant| [plant.dynamics_hash(), plant.hash()];
    let original = hashes(Plant::parse(SPRING).unwrap());
    let same = |old, new| [0, 1].map(|index| hashes(edited(old, new).unwrap())[index] == original[index]);
    assert_eq!(same("[let]", "# a comment\n\n[let]"), [true, true]);
    assert_eq!(same("'-k*x - drag'", "\" (-k) * x-drag\""), [true, true]);
    assert_eq!(
        same("pull = '-k*x - drag'\ndrag = '0.1*v'", "drag = '0.1*v'\nidle = 'x*x'\npull = '-k*x - drag'"),
        [true, true]
    );
    assert_eq!(same("x^2", "2*x^2"), [true, false]);
    assert_eq!(same("[task]", "[metrics]\nluck = 'normal()'\n[task]"), [true, false]);
    for (old, new) in [
        ("0.1*v", "0.2*v"),
        ("[-1, 1]", "[-1, 2]"),
        ("-2*x", "-3*x"),
        ("v = 0", "v = 1"),
        ("[-1, 1]", "{ random = [-1, 1] }"),
    ] {
        assert_eq!(same(old, new), [false, false], "{new}");
    }
    assert_eq!(hashes(Plant::parse(&format!("\u{feff}{}", SPRING.replace('\n', "\r\n"))).unwrap()), original);
    let plant = Plant::parse(SPRING).unwrap();
    assert_eq!([0, 1].map(|index| plant.dynamics_read(index)), [true, false]);
}

#[test]
fn a_reward_that_only_looks_like_minus_the_cost_has_its_own_hash() {
    let text =
        "[states]\nx = 0\n[next]\nx = 'x + 1'\n[let]\ncost = 'x'\n[task]\ncost = 'cost'\nends = 'x > 1'\nend_cost = 1";
    let explicit = Plant::parse(&format!("{text}\nreward = '-cost'")).unwrap();
    assert_ne!(Plant::parse(text).unwrap().hash(), explicit.hash());
}

/// Starting the sum again at each name that is new would take a billion steps.
#[test]
fn an_expression_of_many_names_is_read_in_one_pass() {
    let mut sums: Vec<String> = (0..1 << 15).map(|index| format!("a{index}")).collect();
    let lets: String = sums.iter().map(|name| format!("{name} = 1\n")).collect();
    while sums.len() > 1 {
        sums = sums.chunks(2).map(|pair| format!("({}+{})", pair[0], pair[1])).collect();
    }
    let plant = |next: &str| Plant::parse(&format!("[states]\nx = 0\n[let]\n{lets}[next]\nx = '{next}'")).unwrap();
    let env = Env::new(Arc::new(plant(&sums[0])));
    let stream = Stream { seed: 0, purpose: Purpose::Evaluation };
    assert_eq!(SingleSteps::new(super::cpu().host, &env, stream).step(0, 1, &[0.0], &[]).next, [32_768.0]);
}

#[test]
fn a_constant_that_is_not_finite_is_infeasible_only_where_it_is_used() {
    let reason = |pull, k| Env::new(Arc::new(edited("-k*x", pull).unwrap())).with("k", k).infeasible();
    assert_eq!(reason("sqrt(k)*x", 1.0), None);
    assert!(reason("sqrt(k)*x", -1.0).unwrap().contains("the next value of `x`"));
    assert_eq!(reason("if(k > 0, sqrt(k)*x, x)", -1.0), None);
    assert!(reason("if(x > 0, sqrt(k)*x, x)", -1.0).is_some());
    let limited = Env::new(Arc::new(edited("[-1, 1]", "['-k', 'k']").unwrap()));
    assert!(limited.with("k", -1.0).infeasible().unwrap().contains("lower limit of `force`"));
}

#[test]
fn long_chains_are_read_and_oversized_plants_are_refused() {
    let chain: String = (0..20_000).map(|link| format!("a{link} = 'a{} + x'\n", link + 1)).collect();
    assert!(edited("drag = '0.1*v'", &format!("drag = 'a0'\n{chain}a20000 = 0")).is_ok());
    let states = |count| {
        let lines: String = (0..count).map(|index| format!("x{index} = 'normal()'\n")).collect();
        Plant::parse(&format!("[states]\n{lines}[next]\n{lines}"))
    };
    assert_eq!(states(256).unwrap().states.len(), 256);
    assert!(states(257).unwrap_err().message.contains("more than 256"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1500, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_a_plant_or_a_mistake_within_it(
        plant in 0..3usize,
        edits in prop::collection::vec((0..5000usize, 0..6usize, "[a-z0-9=\"'().,\\[\\]{}^*é\n -]{0,4}"), 1..4),
    ) {
        let mut letters: Vec<char> = BUILT_IN_PLANTS[plant].1.chars().collect();
        for (at, length, insert) in edits {
            let at = at % letters.len();
            letters.splice(at..(at + length).min(letters.len()), insert.chars());
        }
        let text: String = letters.into_iter().collect();
        match Plant::parse(&text) {
            Ok(plant) => {
                let env = Env::new(Arc::new(plant));
                env.infeasible();
                let stream = Stream { seed: 0, purpose: Purpose::Evaluation };
                let host = crate::backend::cpu::Cpu(crate::InstructionSet::best());
                prop_assert_eq!(SingleSteps::new(host, &env, stream).start(0).len(), env.states());
            }
            Err(error) => prop_assert!(error.place.line <= text.lines().count() + 1, "{}", error),
        }
    }
}
