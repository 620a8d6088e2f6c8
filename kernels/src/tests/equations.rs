//! Plants' equations as programs, against the same expressions in f64: their values, their derivatives and their draws.

use std::sync::Arc;

use wmsweep_expression::Expr;

use super::on_every_back_end;
use super::programs::Dice;
use crate::backend::cpu::Cpu;
use crate::backend::{EpisodeSet, Job, Threads};
use crate::episodes::SingleSteps;
use crate::math::random::{Purpose, Stream};
use crate::math::stats;
use crate::plant::Dynamics;
use crate::program::{Builder, Input, derivatives};
use crate::{Engine, Env, InstructionSet, Plant, Stop};

on_every_back_end!(
    random_expressions_and_their_derivatives_match_f64,
    a_branch_that_is_not_taken_spoils_nothing,
    no_function_hides_a_nan,
    powers_and_angles_match_f64_in_every_quadrant,
);

/// The value of an expression of `x`, `y` and `k` = 0.75 at some points, each with its derivative in `x`.
fn evaluate(engine: &Engine, expression: &str, points: &[[f32; 2]]) -> Vec<[f64; 2]> {
    let text = format!("[parameters]\nk = 0.75\n[states]\nx = 0\ny = 0\n[next]\nx = '{expression}'\ny = 0");
    let env = Env::new(Arc::new(Plant::parse(&text).unwrap()));
    let builder = Builder::default();
    let state = builder.inputs(Input::Start, 0..2);
    let value = Dynamics { builder: &builder, plant: &env.plant }.step(&state, &[], None).next[0];
    let slope = derivatives(&[value], state[0])[0].unwrap_or(builder.literal(0.0));
    let records = [value, slope].map(|value| builder.record(value));
    let set = EpisodeSet {
        numbers: vec![0; points.len()],
        constants: env.constants(),
        starts: (0..2).map(|index| points.iter().map(|point| point[index]).collect()).collect(),
        ..EpisodeSet::default()
    };
    let all = engine.device.collect(Job::new(&builder.finish(), &set, 1), Threads::Caller, Stop::never()).unwrap();
    let lanes = all.iter().flat_map(|results| (0..results.lanes()).map(move |lane| (results, lane)));
    lanes.map(|(results, lane)| records.map(|record| results.row(record, 0)[lane].into())).collect()
}

fn exact(expression: &Expr, x: f64, y: f64) -> f64 {
    expression
        .evaluate(&|name| [("x", x), ("y", y), ("k", 0.75)].iter().find(|pair| pair.0 == name).map(|pair| pair.1))
        .unwrap()
}

/// Every operator and function, kept inside its domain.
fn random_expression(dice: &mut Dice, depth: usize) -> String {
    const FORMS: [&str; 27] = [
        "A + B",
        "A - B",
        "A*B",
        "A/(1 + B^2)",
        "-A",
        "A^3/9",
        "(1 + A^2)^-2",
        "(1 + abs(A))^k",
        "2^tanh(A)",
        "sqrt(1 + A^2)",
        "exp(-A^2)",
        "ln(1 + A^2)",
        "log10(2 + A^2)",
        "log2(2 + A^2)",
        "sin(A)",
        "cos(A)",
        "tan(tanh(A))",
        "sin_turns(A/8)",
        "cos_turns(A/8)",
        "atan2(A, 1 + B^2)",
        "min(A, B)",
        "max(A, B)",
        "clip(A, -k, 1.3)",
        "floor(A) + B",
        "sign(A)*B",
        "if(A < B, A, -B)",
        "(0.1 < A <= 1.1 or not B > 0.2) + A",
    ];
    if depth == 0 {
        return dice.pick(&["x", "x", "y", "k", "0.3"]).to_owned();
    }
    let [a, b] = [(); 2].map(|()| format!("({})", random_expression(dice, depth - 1)));
    dice.pick(&FORMS).replace('A', &a).replace('B', &b)
}

fn random_expressions_and_their_derivatives_match_f64(engine: &Engine) {
    let mut compared = 0;
    for seed in 0..300 {
        let mut dice = Dice::new(seed);
        let text = random_expression(&mut dice, 1 + seed as usize % 3);
        let expression = Expr::parse(&text).unwrap();
        let points: Vec<[f32; 2]> = (0..20).map(|_| [dice.number() + 0.003, dice.number() + 0.007]).collect();
        for (point, [value, slope]) in points.iter().zip(evaluate(engine, &text, &points)) {
            let [x, y] = point.map(f64::from);
            let [left, middle, right] = [-1e-5, 0.0, 1e-5].map(|shift| exact(&expression, x + shift, y));
            let expected_slope = (right - left) / 2e-5;
            // Next to a jump or a kink there is no derivative, and rounding may choose either side.
            if (left + right - 2.0 * middle).abs() > 1e-7 {
                continue;
            }
            assert!(
                (value - middle).abs() <= 2e-5 * (1.0 + middle.abs()),
                "{text} at {point:?}: {value}, not {middle}"
            );
            let tolerance = 1e-4 * (1.0 + expected_slope.abs());
            assert!(
                (slope - expected_slope).abs() <= tolerance,
                "{text} at {point:?}: slope {slope}, not {expected_slope}"
            );
            compared += 1;
        }
    }
    assert!(compared > 5900, "only {compared} of 6000 points are smooth");
}

fn a_branch_that_is_not_taken_spoils_nothing(engine: &Engine) {
    assert_eq!(evaluate(engine, "if(x > 0, sqrt(x), 3*x)", &[[-1.0, 0.0], [4.0, 0.0]]), [[-3.0, 3.0], [2.0, 0.25]]);
    assert_eq!(evaluate(engine, "if(y == 0, x, x/y)", &[[5.0, 0.0]]), [[5.0, 1.0]]);
    assert_eq!(evaluate(engine, "sqrt(max(x, 0))", &[[-1.0, 0.0]]), [[0.0, 0.0]]);
}

fn no_function_hides_a_nan(engine: &Engine) {
    for form in [
        "min(A, y)",
        "min(y, A)",
        "max(A, 1)",
        "max(k, A)",
        "clip(A, 0, 1)",
        "clip(A, y, y)",
        "sign(A)",
        "atan2(A, y)",
        "atan2(y, A)",
    ] {
        assert!(evaluate(engine, &form.replace('A', "sqrt(x)"), &[[-1.0, 0.5]])[0][0].is_nan(), "{form}");
    }
}

fn powers_and_angles_match_f64_in_every_quadrant(engine: &Engine) {
    let values = [-3.0, -2.0, -0.5, 0.0, 0.25, 1.0, 7.0];
    let points: Vec<[f32; 2]> = values.iter().flat_map(|&x| values.map(|y| [x, y])).collect();
    for text in ["x^y", "atan2(y, x)"] {
        for (&[x, y], [value, _]) in points.iter().zip(evaluate(engine, text, &points)) {
            let expected = exact(&Expr::parse(text).unwrap(), x.into(), y.into());
            let agrees =
                value == expected || (value / expected - 1.0).abs() < 2e-6 || value.is_nan() && expected.is_nan();
            assert!(agrees, "{text} at {x}, {y}: {value}, not {expected}");
        }
    }
}

#[test]
fn each_draw_is_its_own_unless_it_is_named() {
    let draws = [
        "normal()",
        "normal()",
        "normal()",
        "uniform(-1, 1)*sqrt(3)",
        "w",
        "uniform(2, 4)*sqrt(3) - sqrt(27)",
        "normal()",
        "w",
    ];
    let lines: String = draws.iter().enumerate().map(|(index, draw)| format!("x{index} = '{draw}'\n")).collect();
    let env =
        Env::new(Arc::new(Plant::parse(&format!("[let]\nw = 'normal()'\n[states]\n{lines}[next]\n{lines}")).unwrap()));
    let mut plant =
        SingleSteps::new(Cpu(InstructionSet::best()), &env, Stream { seed: 4, purpose: Purpose::Evaluation });
    let count = 4000;
    let row = |episode| {
        [plant.start(episode), plant.step(episode, 1, &[0.0; 8], &[]).next, plant.step(episode, 2, &[0.0; 8], &[]).next]
    };
    let rows: Vec<Vec<f32>> = (0..count).map(row).map(|parts| parts.concat()).collect();
    let column = |index: usize| rows.iter().map(|row| f64::from(row[index])).collect::<Vec<_>>();
    let limit = 4.5 / f64::from(count).sqrt();
    for a in 0..24 {
        assert!(
            stats::mean(&column(a)).abs() < limit && (stats::deviation(&column(a)) - 1.0).abs() < limit,
            "draw {a}"
        );
        for b in 0..a {
            let expected = f64::from(a % 8 == 7 && b == a - 3);
            assert!(
                (stats::correlation(&column(a), &column(b)).unwrap() - expected).abs() < limit,
                "draws {a} and {b}"
            );
        }
    }
    // Seven independent draws of variance 1, of which one reaches two states.
    assert!((plant.step(0, 1, &[0.0; 8], &[]).noise_level - 8f32.sqrt()).abs() < 1e-5);
}
