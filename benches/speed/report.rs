//! Tables as Markdown, with the worst ratio first, and optionally as JSON lines.

use std::fs::File;
use std::io::Write;

#[derive(serde::Serialize)]
pub struct Row {
    pub job: String,
    /// `None` is an absent peer.
    pub cells: Vec<Option<f64>>,
    /// Higher is better for the plugin.
    pub ratio: Option<f64>,
}

pub struct Report {
    json: Option<File>,
}

fn number(value: Option<f64>) -> String {
    match value {
        None => "absent".into(),
        Some(value) if value.abs() < 10.0 => format!("{value:.2}"),
        Some(value) if value.abs() < 100.0 => format!("{value:.1}"),
        Some(value) => format!("{value:.0}"),
    }
}

impl Report {
    pub fn new(json_path: Option<String>) -> Self {
        Self { json: json_path.map(|path| File::create(path).expect("the JSON file should be writable")) }
    }

    /// The last of `columns` names the ratio.
    pub fn table(&mut self, title: &str, columns: &[&str], mut rows: Vec<Row>) {
        rows.sort_by(|a, b| a.ratio.unwrap_or(f64::MAX).total_cmp(&b.ratio.unwrap_or(f64::MAX)));
        println!("\n### {title}\n\n| Job | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()));
        for row in &rows {
            let cells: Vec<_> = row.cells.iter().chain([&row.ratio]).map(|&cell| number(cell)).collect();
            println!("| {} | {} |", row.job, cells.join(" | "));
        }
        let logs: Vec<f64> = rows.iter().filter_map(|row| Some(row.ratio?.ln())).collect();
        if logs.len() > 1 {
            println!(
                "\nGeometric mean of the last column: {:.2}",
                (logs.iter().sum::<f64>() / logs.len() as f64).exp()
            );
        }
        if let Some(file) = &mut self.json {
            writeln!(file, "{}", serde_json::json!({ "title": title, "columns": columns, "rows": rows })).unwrap();
        }
    }
}
