//! A session with the tables of `tables.sql`, whose results are given as text that never varies.

use std::sync::atomic::AtomicBool;

use firesteel_engine::{Config, Driver};
use firesteel_functions::calendar::Zone;
use firesteel_functions::cast::Printer;
use firesteel_optimizer::Excluded;
use firesteel_parser::ast::Rel;
use firesteel_parser::command::ExplainMode;
use firesteel_parser::parse_statement;
use firesteel_session::{Application, Request, Session};
use firesteel_types::Result;
use tempfile::TempDir;

pub struct Database {
    session: Session,
    warehouse: TempDir,
}

impl Database {
    pub fn new() -> Self {
        let warehouse = TempDir::new().unwrap();
        let config = Config::new()
            .master("local[2]")
            .set("spark.ui.enabled", false)
            .set("spark.sql.session.timeZone", "UTC")
            .set("spark.sql.warehouse.dir", warehouse.path().display());
        let session =
            Application::new(Driver::start(config, None).unwrap(), None).session("tester");
        session.register_function(crate::python::scalar_udf());
        let database = Self { session, warehouse };
        include_str!("tables.sql").split_terminator(";\n").for_each(|sql| database.execute(sql));
        database
    }

    /// Carries out a command.
    pub fn execute(&self, sql: &str) {
        self.rows(sql).unwrap_or_else(|error| panic!("{sql}\n{error}"));
    }

    /// A query's plans and rows. A command is carried out, and gives no text.
    pub fn describe(&self, sql: &str) -> String {
        if matches!(*parse_statement(sql).unwrap(), Rel::Command(_)) {
            self.execute(sql);
            return String::new();
        }
        let plans = self.plans(sql);
        let answer = self.answer(sql);
        self.session.set(Excluded::SETTING, "all").unwrap();
        let unoptimized = self.answer(sql);
        self.session.unset(Excluded::SETTING);
        // Some queries rely on a filter moving below what it guards, as it does in Spark.
        if !unoptimized.starts_with("error") {
            assert_eq!(answer, unoptimized, "the optimizer changes the answer of\n{sql}");
        }
        format!("{plans}== Rows ==\n{answer}")
    }

    /// The optimized plan and the physical plan, with their columns numbered from 1.
    pub fn plans(&self, sql: &str) -> String {
        let explained = self
            .run(|request| request.explain(&parse_statement(sql)?, ExplainMode::Extended))
            .unwrap_or_else(|error| panic!("{sql}\n{error}"));
        let lines = explained
            .lines()
            .skip_while(|line| !line.starts_with("== Optimized"))
            .take_while(|line| !line.starts_with("Output:"))
            .filter(|line| !line.is_empty());
        let plans: String = lines.map(|line| format!("{line}\n")).collect();
        renumbered(&plans.replace(self.warehouse.path().to_str().unwrap(), "WAREHOUSE"))
    }

    /// Its rows, sorted unless the query orders them, or else the class of its error.
    pub fn answer(&self, sql: &str) -> String {
        match self.rows(sql) {
            Ok(mut rows) => {
                if !sql.lines().last().unwrap().contains("ORDER BY") {
                    rows.sort();
                }
                rows.join("\n")
            }
            Err(error) => format!("error {}", error.class()),
        }
    }

    fn rows(&self, sql: &str) -> Result<Vec<String>> {
        self.run(|request| {
            let relation = request.resolve(&parse_statement(sql)?)?;
            let fields = relation.fields();
            let printer = Printer::new(Zone::UTC);
            let rows = request.rows(relation)?.into_iter().map(|row| {
                let cells =
                    row.iter().zip(&fields).map(|(cell, field)| printer.shown(cell, &field.ty));
                cells.collect::<Vec<_>>().join(", ")
            });
            Ok(rows.collect())
        })
    }

    fn run<T>(&self, work: impl FnOnce(&Request<'_>) -> Result<T>) -> Result<T> {
        self.session.run(&AtomicBool::new(false), work)
    }
}

/// Replaces each id after a `#` with its place in the order in which the ids first appear.
fn renumbered(text: &str) -> String {
    let mut seen = Vec::new();
    let mut pieces = text.split('#');
    let mut output = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let id = &piece[..piece.len() - rest.len()];
        if !seen.contains(&id) {
            seen.push(id);
        }
        let number = seen.iter().position(|known| *known == id).unwrap() + 1;
        output += &format!("#{number}{rest}");
    }
    output
}
