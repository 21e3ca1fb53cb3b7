//! The headline workloads as an SVG of bar charts, two abreast. It carries its own background,
//! because an image cannot know the theme of the page around it.

use std::fmt::Write;

use harness::Result;
use harness::results::{Measurement, Side, Topic};

const COLUMNS: usize = 2;
const MARGIN: usize = 18;
const PANEL_WIDTH: usize = 440;
const HEADING_HEIGHT: usize = 42;
const ROW_HEIGHT: usize = 19;
const NAME_WIDTH: usize = 170;
const LONGEST_BAR: f64 = 180.0;
/// About as many characters of a title as fit across a panel at full size.
const TITLE_LENGTH: usize = 54;

const STYLE: &str = "\
text { font: 12px sans-serif; fill: #24292f }
.title { font-size: 13px; font-weight: bold }
.note { fill: #57606a }
.name { text-anchor: end }
.card { fill: #f6f8fa; stroke: #8c959f }";

pub fn svg(topics: &[Topic]) -> Result<String> {
    let workloads = topics.iter().flat_map(|topic| &topic.workloads);
    let headlines: Vec<_> = workloads.filter(|workload| workload.headline).collect();

    let mut panels = String::new();
    let mut height = MARGIN;
    for row in headlines.chunks(COLUMNS) {
        for (column, workload) in row.iter().enumerate() {
            let left = MARGIN + column * PANEL_WIDTH;
            writeln!(panels, r#"<g transform="translate({left} {height})">"#)?;
            panel(&mut panels, workload)?;
            writeln!(panels, "</g>")?;
        }
        let bars = row.iter().map(|workload| workload.medians().count()).max().unwrap_or(0);
        height += HEADING_HEIGHT + bars * ROW_HEIGHT + MARGIN;
    }

    let width = 2 * MARGIN + COLUMNS * PANEL_WIDTH;
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" role="img">
<title>selio beside its peers on the headline benchmarks</title>
<style>
{STYLE}
</style>
<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="8"/>
{panels}</svg>
"#,
        width - 1,
        height - 1,
    ))
}

fn panel(out: &mut String, workload: &Measurement) -> std::fmt::Result {
    let Measurement { name, unit, .. } = workload;
    let size = 13.0 * (TITLE_LENGTH as f64 / name.chars().count() as f64).min(1.0);
    let title = escape(name);
    writeln!(out, r#"<text class="title" style="font-size:{size:.1}px" y="13">{title}</text>"#)?;
    let better = if unit.more_is_better() { "longer" } else { "shorter" };
    writeln!(
        out,
        r#"<text class="note" y="30">{}; {better} is better</text>"#,
        escape(unit.label())
    )?;

    let largest = workload.medians().map(|(_, median)| median).fold(f64::MIN_POSITIVE, f64::max);
    for (row, (entry, median)) in workload.medians().enumerate() {
        let top = HEADING_HEIGHT + row * ROW_HEIGHT;
        let baseline = top + 11;
        let length = (LONGEST_BAR * median / largest).max(1.0);
        let paint = match entry.side {
            Side::Ours => r##"fill="#d9580d""##,
            Side::Peer => r##"fill="#7d8da1""##,
            Side::Floor => r##"fill="none" stroke="#7d8da1""##,
        };
        let (name, figure) = (escape(&entry.name), unit.format(median));
        let (before, after) = (NAME_WIDTH - 6, NAME_WIDTH as f64 + length + 6.0);
        writeln!(out, r#"<text class="name" x="{before}" y="{baseline}">{name}</text>"#)?;
        writeln!(
            out,
            r#"<rect x="{NAME_WIDTH}" y="{top}" width="{length:.1}" height="14" {paint}/>"#
        )?;
        writeln!(out, r#"<text x="{after:.1}" y="{baseline}">{figure}</text>"#)?;
    }
    Ok(())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
