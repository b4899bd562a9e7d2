//! Small plots as inline SVG.

use std::collections::BTreeMap;
use std::time::Duration;

use maud::{Markup, html};
use sandlot_base::text;
use sandlot_stats::Latency;

const X: [f64; 2] = [52.0, 450.0];
const Y: [f64; 2] = [210.0, 10.0];
const BARS: f64 = 25.0;

/// From values to pixels.
struct Axis {
    values: [f64; 2],
    pixels: [f64; 2],
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let [low, high] = values.fold([f64::MAX, f64::MIN], |[low, high], value| {
            [low.min(value), high.max(value)]
        });
        Self {
            values: if low < high {
                [low, high]
            } else {
                [low - 1.0, low + 1.0]
            },
            pixels,
        }
    }

    fn at(&self, value: f64) -> f64 {
        let ([low, high], [from, to]) = (self.values, self.pixels);
        ((from + ((value - low) / (high - low)).clamp(0.0, 1.0) * (to - from)) * 10.0).round()
            / 10.0
    }

    /// Round values, at least `finest` apart.
    fn ticks(&self, finest: f64) -> impl Iterator<Item = f64> {
        let [low, high] = self.values;
        let step = round_step((high - low) / 6.0).max(finest);
        (0..8)
            .map(move |tick| ((low / step).ceil() + f64::from(tick)) * step)
            .take_while(move |&tick| tick <= high)
    }
}

/// The first of 1, 2, 5, 10 and so on that is not below `least`.
fn round_step(least: f64) -> f64 {
    let unit = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|factor| factor * unit)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * unit)
}

fn number(value: f64) -> String {
    (value as f32 + 0.0).to_string()
}

fn frame(
    name: &str,
    [x, y]: [&Axis; 2],
    finest: [f64; 2],
    label: fn(f64) -> String,
    marks: Markup,
) -> Markup {
    html! { svg viewBox="0 0 480 255" role="img" aria-label=(name) {
        @for tick in y.ticks(finest[1]) {
            line .zero[tick == 0.0] x1=(X[0]) x2=(X[1]) y1=(y.at(tick)) y2=(y.at(tick)) {}
            text x=(X[0] - 6.0) y=(y.at(tick) + 4.0) text-anchor="end" { (number(tick)) }
        }
        @for tick in x.ticks(finest[0]) { text x=(x.at(tick)) y=(Y[0] + 18.0) text-anchor="middle" { (label(tick)) } }
        text .skip x=((X[0] + X[1]) / 2.0) y="250" text-anchor="middle" { (name) }
        (marks)
    } }
}

fn path(axes: [&Axis; 2], points: impl Iterator<Item = (f64, f64)>) -> String {
    points
        .map(|(x, y)| format!("{},{} ", axes[0].at(x), axes[1].at(y)))
        .collect()
}

fn nothing(why: &str) -> Markup {
    html! { p .skip { (why) } }
}

pub fn estimate(points: &[(u64, [Option<f64>; 3])], unit: &str) -> Markup {
    let whole = |(rounds, [low, middle, high]): &(u64, [Option<f64>; 3])| {
        Some((*rounds as f64, [(*low)?, (*middle)?, (*high)?]))
    };
    let points: Vec<_> = points.iter().filter_map(whole).collect();
    if points.len() < 2 {
        return nothing("There was no interval to draw.");
    }
    // The first few are so wide that they would flatten the rest.
    let settled = points[points.len() / 10..]
        .iter()
        .flat_map(|(_, values)| *values);
    let axes = [
        &Axis::over(points.iter().map(|point| point.0).chain([0.0]), X),
        &Axis::over(settled.chain([0.0]), Y),
    ];
    let line = |index: usize| {
        points
            .iter()
            .map(move |(rounds, values)| (*rounds, values[index]))
    };
    let marks = html! { g .a { polygon points=(path(axes, line(0).chain(line(2).rev()))) {} polyline points=(path(axes, line(1))) {} } };
    frame(unit, axes, [1.0, 0.0], number, marks)
}

/// A parameter's value at the start and after each step, within its bounds.
pub fn search(values: &[f64], bounds: [f64; 2]) -> Markup {
    let points = || (0..).map(f64::from).zip(values.iter().copied());
    let steps = points().map(|(step, _)| step).chain([1.0]);
    let axes = [&Axis::over(steps, X), &Axis::over(bounds.into_iter(), Y)];
    let marks = html! { polyline .a points=(path(axes, points())) {} };
    frame("steps", axes, [1.0, 0.0], number, marks)
}

/// `counts` is keyed by the bits of an `f32`.
pub fn histogram(counts: &BTreeMap<u32, u64>, name: &str) -> Markup {
    let values = || {
        counts
            .iter()
            .map(|(&bits, &count)| (f64::from(f32::from_bits(bits)), count))
            .filter(|(value, _)| value.is_finite())
    };
    if values().next().is_none() {
        return nothing("There were no scores.");
    }
    let [low, high] = Axis::over(values().map(|(value, _)| value), X).values;
    let (width, mut bars) = (round_step((high - low) / BARS), BTreeMap::<i64, u64>::new());
    values().for_each(|(value, count)| {
        *bars.entry((value / width).round() as i64).or_default() += count
    });
    let (x, y) = (
        Axis::over([low - width, high + width].into_iter(), X),
        Axis::over(bars.values().map(|&count| count as f64).chain([0.0]), Y),
    );
    let marks = html! { @for (&bar, &count) in &bars {
        @let ([left, right], top) = ([-0.45, 0.45].map(|side| x.at((bar as f64 + side) * width)), y.at(count as f64));
        rect class=(["b", "skip", "a"][(bar.signum() + 1) as usize]) x=(left) y=(top) width=(format!("{:.1}", right - left)) height=(format!("{:.1}", Y[0] - top)) {}
    } };
    frame(name, [&x, &y], [0.0, 1.0], number, marks)
}

pub fn latency(sides: [&Latency; 2]) -> Markup {
    let curve = |side: &Latency| -> Vec<(f64, f64)> {
        let point = |percent: u8| {
            Some((
                side.quantile(f64::from(percent) / 100.0)?
                    .as_secs_f64()
                    .max(1e-6)
                    .log10(),
                f64::from(percent),
            ))
        };
        (0..=100).filter_map(point).collect()
    };
    let curves = sides.map(curve);
    if curves.iter().all(Vec::is_empty) {
        return nothing("Only a bundled referee with a clock reports reply times.");
    }
    let decades = curves
        .iter()
        .flatten()
        .flat_map(|(decade, _)| [decade.floor(), decade.ceil()]);
    let axes = [
        &Axis::over(decades, X),
        &Axis::over([0.0, 100.0].into_iter(), Y),
    ];
    let marks = html! { @for (side, curve) in ["a", "b"].iter().zip(&curves) { polyline class=(side) points=(path(axes, curve.iter().copied())) {} } };
    frame(
        "reply time",
        axes,
        [1.0, 0.0],
        |decade| text::duration(Duration::from_secs_f64(10f64.powf(decade))),
        marks,
    )
}
