//! Progress on standard error. Nothing is drawn unless that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(100);

/// A bar that counts up to `total` of `unit`, and vanishes when dropped.
pub fn bar(action: &str, total: usize, unit: &str) -> ProgressBar {
    let template = format!("{action} {{wide_bar}} {{human_pos}} of {{human_len}} {unit}, {{eta}} left {{msg}}");
    styled(ProgressBar::new(total as u64), &template)
}

/// The same for work of unknown length. Its message follows `action`.
pub fn spinner(action: &str) -> ProgressBar {
    styled(ProgressBar::new_spinner(), &format!("{{spinner}} {action} {{msg}}"))
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    bar.set_style(ProgressStyle::with_template(template).expect("the template is well formed"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(REDRAW);
    }
    bar.with_finish(ProgressFinish::AndClear)
}
