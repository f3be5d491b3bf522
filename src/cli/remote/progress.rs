//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn of_bytes(total: Option<u64>) -> ProgressBar {
    match total {
        Some(total) => styled(
            ProgressBar::new(total),
            "{wide_bar} {bytes} of {total_bytes}, {binary_bytes_per_sec}, {eta} left",
        ),
        None => styled(ProgressBar::new_spinner(), "{spinner} {bytes}, {binary_bytes_per_sec}"),
    }
}

pub fn of_messages(total: u64) -> ProgressBar {
    styled(ProgressBar::new(total), "{wide_bar} {human_pos} of {human_len} messages")
}

fn styled(bar: ProgressBar, template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
