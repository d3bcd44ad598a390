//! A backtest's report as one HTML file that loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Day, Outcome, Report};
use crate::event::{DAY, Time};
use crate::time::date;

/// The caught nodes that the page lists. The JSON has them all.
const LISTED: usize = 100;
/// The plotted area within a plot of 960 by 270: left, right, top and bottom.
const FRAME: [f64; 4] = [56.0, 920.0, 12.0, 240.0];
/// The gaps between labels on an axis.
const DIVISIONS: u8 = 4;

type Points = Vec<[f64; 2]>;

impl Report {
    /// The page, about the log called `title`.
    pub fn to_html(&self, title: &str) -> String {
        let catches = &self.rules[0].catches;
        let on_date = |day: f64| date(day as Time * DAY);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width";
                    title { "Backtest of " (title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { "Backtest of " (title) }
                    p { (self.events) " events among " (self.nodes) " nodes, of which " (self.anomalous) " are labelled anomalous." }
                    (table(Self::HEADINGS, self.table()))
                    ul { @for note in &self.notes { li { (note) } } }
                    (self.plot("Anomalous nodes caught so far", |outcome| running(outcome, |caught, _| caught), on_date))
                    (self.plot("Precision so far, in percent", |outcome| running(outcome, |caught, judged| 100.0 * caught / judged), on_date))
                    (self.plot("Nodes caught at least so many days before their labels", leads, |days| format!("{days:.1}")))
                    h2 { "Caught by Edgeprint" @if catches.len() > LISTED { ": the first " (LISTED) " of " (catches.len()) } }
                    (table(["Node", "Alerted", "Days ahead", "Money after alert"], catches.iter().take(LISTED).map(|catch| {
                        [catch.node.clone(), date(catch.alerted_at), format!("{:.1}", catch.days_ahead), format!("{:.2}", catch.money_after_alert)]
                    })))
                }
            }
        };
        page.into_string()
    }

    /// A line for each rule.
    fn plot(&self, title: &str, points: impl Fn(&Outcome) -> Points, x_label: impl Fn(f64) -> String) -> Markup {
        let lines: Vec<_> = self.rules.iter().map(|outcome| (outcome.rule, points(outcome))).collect();
        let all = |axis: usize| lines.iter().flat_map(|(_, points)| points).map(move |point| point[axis]);
        let first = all(0).reduce(f64::min).unwrap_or_default();
        let across = all(0).fold(first + 1.0, f64::max) - first;
        let up = (all(1).fold(1.0, f64::max) / f64::from(DIVISIONS)).ceil() * f64::from(DIVISIONS);
        let [left, right, top, bottom] = FRAME;
        let (x, y) = (|share: f64| left + share * (right - left), |share: f64| bottom + share * (top - bottom));
        html! {
            h2 { (title) }
            @for (rule, _) in &lines { span class={ "key " (format!("{rule:?}")) } { (rule.title()) } }
            svg viewBox="0 0 960 270" role="img" aria-label=(title) {
                @for share in (0..=DIVISIONS).map(|step| f64::from(step) / f64::from(DIVISIONS)) {
                    line x1=(left) x2=(right) y1=(y(share)) y2=(y(share)) {}
                    text x=(left - 8.0) y=(y(share) + 4.0) text-anchor="end" { (share * up) }
                    text x=(x(share)) y=(bottom + 22.0) text-anchor="middle" { (x_label(first + share * across)) }
                }
                @for (rule, points) in lines.iter().rev() {
                    polyline class=(format!("{rule:?}")) points={
                        @for [at, value] in points { (format!("{:.1},{:.1} ", x((at - first) / across), y(value / up))) }
                    } {}
                }
            }
        }
    }
}

/// For each day, `measure` of the nodes caught so far and the alerts judged so far, where that is a number.
fn running(outcome: &Outcome, measure: fn(f64, f64) -> f64) -> Points {
    let point = |[caught, judged]: &mut [usize; 2], day: &Day| {
        *caught += day.caught;
        *judged += day.caught + day.false_alarms;
        Some([(day.start / DAY) as f64, measure(*caught as f64, *judged as f64)])
    };
    outcome.days.iter().scan([0; 2], point).filter(|[_, value]| value.is_finite()).collect()
}

/// The corners of a staircase that falls by one at each catch's lead.
fn leads(outcome: &Outcome) -> Points {
    let mut leads: Vec<_> = outcome.catches.iter().map(|catch| catch.days_ahead).collect();
    leads.sort_by(|a, b| b.total_cmp(a));
    let steps =
        leads.iter().zip(0..).flat_map(|(&lead, above)| [[lead, f64::from(above)], [lead, f64::from(above + 1)]]);
    steps.chain([[0.0, leads.len() as f64]]).collect()
}

fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Markup {
    html! {
        table {
            tr { @for heading in headings { th { (heading) } } }
            @for row in rows { tr { @for cell in row { td { (cell) } } } }
        }
    }
}
