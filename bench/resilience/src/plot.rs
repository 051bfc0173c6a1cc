//! Bar charts of times.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

const BAR: RGBColor = RGBColor(0x3b, 0x6e, 0xa5);

pub fn bars(file: &Path, title: &str, x_name: &str, bars: &[(String, f64)]) -> Result<()> {
    let canvas = SVGBackend::new(file, (640, 320)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let tallest = bars.iter().map(|(_, seconds)| *seconds).fold(0.0, f64::max);
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title, ("sans-serif", 20))
        .margin(10)
        .x_label_area_size(45)
        .y_label_area_size(55)
        .build_cartesian_2d((0..bars.len() - 1).into_segmented(), 0.0..tallest * 1.05)?;
    let label = |at: &SegmentValue<usize>| match at {
        SegmentValue::CenterOf(at) => bars[*at].0.clone(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(1)
        .label_style(("sans-serif", 15))
        .x_label_formatter(&label)
        .x_desc(x_name)
        .y_desc("seconds")
        .draw()?;
    let heights = bars.iter().map(|(_, seconds)| *seconds).enumerate();
    chart.draw_series(Histogram::vertical(&chart).style(BAR.filled()).margin(8).data(heights))?;
    Ok(canvas.present()?)
}
