//! The chart: the gateway's rate as a multiple of each peer's.

const LABELS_WIDTH: f64 = 440.0;
const BARS_WIDTH: f64 = 340.0;
const BAR_PITCH: usize = 26;
const TOP: usize = 40;

const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#1f2328}rect{fill:#2563eb}\
    .behind{fill:#d97706}line{stroke:#8c959f}\
    @media(prefers-color-scheme:dark){text{fill:#e6edf3}}";

/// An SVG picture with a bar for each label and ratio.
pub fn draw(bars: &[(String, f64)]) -> String {
    let unit = BARS_WIDTH / bars.iter().map(|(_, ratio)| *ratio).fold(1.0, f64::max);
    let (width, height) = (LABELS_WIDTH + BARS_WIDTH + 60.0, TOP + bars.len() * BAR_PITCH);
    let level = LABELS_WIDTH + unit;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}'>\n\
         <style>{STYLE}</style>\n\
         <text x='{level:.0}' y='22' text-anchor='middle'>the peer's rate</text>\n"
    );
    for (index, (label, ratio)) in bars.iter().enumerate() {
        let (top, length) = (TOP + index * BAR_PITCH, ratio * unit);
        let (label_end, figure_start) = (LABELS_WIDTH - 8.0, LABELS_WIDTH + length.max(unit) + 6.0);
        let (baseline, class) = (top + 14, if *ratio < 1.0 { "behind" } else { "ahead" });
        svg += &format!(
            "<text x='{label_end}' y='{baseline}' text-anchor='end'>{label}</text>\
             <rect class='{class}' x='{LABELS_WIDTH}' y='{top}' width='{length:.0}' height='18'/>\
             <text x='{figure_start:.0}' y='{baseline}'>{ratio:.2}×</text>\n"
        );
    }
    svg + &format!("<line x1='{level:.0}' x2='{level:.0}' y1='28' y2='{height}'/>\n</svg>\n")
}
