//! Forecasts of a link's error, from the law of the age and the estimator's error curve.

use std::sync::Arc;

use super::Forecast;
use super::setup::ErrorCurve;
use crate::Error;
use crate::context::Context;
use crate::engine::Engine;
use crate::estimator::Forecaster;
use crate::link::{Channel, DelayMode, Link};
use crate::math::stats;
use crate::rollout::{Curve, RollOut};
use crate::scenario::{HeldOut, Scenario};

/// With more of the ages past the end of the curve, a forecast would be a guess.
const MOST_TAIL: f64 = 0.02;

/// The NMSE at each step from a start of `bits` bits. The engine keeps it for the other cells of the model.
pub(super) fn curve(
    engine: &Engine,
    scenario: &Scenario,
    held_out: &HeldOut,
    forecaster: Forecaster,
    bits: u32,
    context: &Context,
) -> Result<Arc<ErrorCurve>, Error> {
    let key = (Scenario { link_warmup_steps: 0, ..scenario.clone() }, bits, forecaster.fingerprint());
    engine.memo(64).get(key, || {
        let windows = match scenario.held_out_windows(scenario.max_horizon, engine.host, context)? {
            Ok(windows) => windows,
            Err(status) => return Ok(Err(status)),
        };
        let quantiser = Some(held_out.quantiser(bits));
        let roll_out = RollOut { quantiser, ..RollOut::new(&scenario.env, &windows, forecaster) };
        Ok(Ok(Curve::new(&roll_out, held_out.obs_var, engine, context.stop)?.nmse))
    })
}

impl Forecast {
    /// `measured` is the share of the measured steps at each age from 0.
    pub(super) fn new(link: &Link, curve: &[f64], measured: &[f64]) -> Self {
        if link.delay > 0 && link.delay_mode == DelayMode::Naive || link.may_fall_silent() {
            return Self::default();
        }
        // An estimate of age h has been advanced by h + delay steps.
        let by_age = curve.get(link.delay..).unwrap_or_default();
        let last = curve[curve.len() - 1];
        let expect = |law: &mut dyn Iterator<Item = f64>, tail: f64| {
            let terms = by_age.iter().copied().zip(law).chain([(last, tail)]).filter(|&(_, share)| share > 0.0);
            stats::finite(terms.map(|(nmse, share)| nmse * share).sum()).filter(|_| tail <= MOST_TAIL)
        };
        let closed_form = |link: &Link| {
            let age = link.stationary()?;
            let tail = by_age.len().checked_sub(1).map_or(1.0, |oldest| age.tail(oldest).clamp(0.0, 1.0));
            Some((expect(&mut age.law(), tail), tail, age.mean))
        };
        let own = closed_form(link);
        let independent = Link { channel: Channel { burst_len: 0.0, ..link.channel }, ..*link };
        Self {
            nmse: own.and_then(|own| own.0),
            tail_mass: own.map(|own| own.1),
            iid_nmse: closed_form(&independent).and_then(|independent| independent.0),
            measured_nmse: expect(&mut measured.iter().copied(), measured.iter().skip(by_age.len()).sum()),
            jensen_gap: own.and_then(|(nmse, _, mean)| stats::finite(nmse? - stats::interpolate(by_age, mean))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::Policy;

    #[test]
    fn on_a_square_curve_the_forecast_is_the_second_moment_of_the_age() {
        let curve: Vec<f64> = (0..200).map(|h| f64::from(h * h)).collect();
        let channel = Channel { per: 0.5, ..Link::PERFECT.channel };
        let link = Link { channel, policy: Policy::periodic(3), delay: 2, ..Link::PERFECT };
        let forecast = Forecast::new(&link, &curve, &[0.5, 0.5]);
        // T q/s + (T − 1)/2 = 4, and T² q/s² + (T² − 1)/12 = 18⅔.
        let variance = 18.0 + 2.0 / 3.0;
        assert!((forecast.nmse.unwrap() - (variance + 6.0 * 6.0)).abs() < 1e-9);
        assert!((forecast.jensen_gap.unwrap() - variance).abs() < 1e-9);
        assert_eq!((forecast.iid_nmse, forecast.measured_nmse), (forecast.nmse, Some(6.5)));

        let short = Forecast::new(&link, &curve[..8], &[0.5, 0.5]);
        assert_eq!((short.nmse, short.tail_mass), (None, Some(0.25)));
        assert_eq!(Forecast::new(&Link { delay_mode: DelayMode::Naive, ..link }, &curve, &[1.0]), Forecast::default());
        assert_eq!(Forecast::new(&Link { delay: 500, ..link }, &curve, &[1.0]).tail_mass, Some(1.0));
    }
}
