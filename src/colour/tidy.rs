//! Drops steps that do nothing, and joins neighbours that can be one.

use super::light::Curve;
use super::matrices::Affine;
use super::{Step, Steps};

pub fn tidy(planned: Vec<Step>) -> Steps {
    let mut steps: Vec<Step> = Vec::new();
    for step in planned.into_iter().filter(|step| *step == Step::Waypoint || !does_nothing(step)) {
        match steps.last().and_then(|&before| joined(before, step)) {
            Some(both) => *steps.last_mut().expect("it was just read") = both,
            None => steps.push(step),
        }
    }
    steps.retain(|step| !does_nothing(step));
    Steps(steps)
}

fn joined(first: Step, second: Step) -> Option<Step> {
    match (first, second) {
        (Step::Affine { matrix, alpha_gain }, Step::Affine { matrix: next, alpha_gain: next_gain }) => {
            Some(Step::Affine { matrix: matrix.then(next), alpha_gain: alpha_gain * next_gain })
        }
        (Step::Clip, Step::Clip) | (Step::Clip, Step::Limit(1.0..)) => Some(first),
        // `Quantise` clips by itself, so a `Clip` before it is needless.
        (Step::Clip, Step::Quantise { unit, .. }) if unit == [1.0; 4] => Some(second),
        _ => None,
    }
}

fn does_nothing(step: &Step) -> bool {
    match *step {
        Step::Affine { matrix, alpha_gain } => matrix == Affine::IDENTITY && alpha_gain == 1.0,
        Step::Rescale { from, to } => from == to,
        Step::ToLight(curve) | Step::FromLight(curve) | Step::EncodeIfLinear(curve) => curve == Curve::Power(1.0),
        _ => *step == Step::Waypoint,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(factor: f64) -> Step {
        Step::Affine { matrix: Affine::scaling([factor; 3]), alpha_gain: factor }
    }

    #[test]
    fn matrices_join_but_not_across_a_waypoint() {
        assert_eq!(tidy(vec![times(2.0), times(3.0), Step::Waypoint, times(5.0)]).0, [times(6.0), times(5.0)]);
        assert_eq!(tidy(vec![times(2.0), Step::Clip, times(0.5)]).0.len(), 3);
    }

    #[test]
    fn what_does_nothing_goes() {
        let quantise = Step::Quantise { unit: [1.0; 4], top: [255.0; 4] };
        let same = Step::Rescale { from: [255; 4], to: [255; 4] };
        assert_eq!(tidy(vec![times(2.0), times(0.5), Step::Clip, Step::Clip, quantise, same]).0, [quantise]);
    }
}
