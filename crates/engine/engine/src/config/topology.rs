//! Which rack a host is in, from Hadoop's topology table or script.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::values::path;
use super::{Config, invalid};
use crate::Result;

const TABLE_KEY: &str = "spark.hadoop.net.topology.table.file.name";
const SCRIPT_KEY: &str = "spark.hadoop.net.topology.script.file.name";
const HOSTS_PER_CALL: usize = 100;

pub(crate) struct Topology {
    table: HashMap<String, String>,
    script: Option<PathBuf>,
    asked: Mutex<HashSet<String>>,
}

impl Topology {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let table = config.optional(TABLE_KEY, path)?.map(|file| read_table(&file)).transpose()?;
        let script = config.optional(SCRIPT_KEY, path)?;
        Ok(Self { table: table.unwrap_or_default(), script, asked: Mutex::default() })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.table.is_empty() && self.script.is_none()
    }

    /// Calls `found` with the rack of each host that has one and was not asked about before.
    pub(crate) fn resolve<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str>,
        mut found: impl FnMut(&str, &str),
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut asked = self.asked.lock();
        let new: HashSet<&str> = hosts.filter(|host| !asked.contains(*host)).collect();
        let mut unlisted = Vec::new();
        for &host in &new {
            match self.table.get(host) {
                Some(rack) => found(host, rack),
                // The script would take such a name for an option.
                None if host.starts_with('-') => {}
                None => unlisted.push(host),
            }
        }
        if let Some(script) = &self.script {
            for hosts in unlisted.chunks(HOSTS_PER_CALL) {
                let racks = run_script(script, hosts)?;
                hosts.iter().zip(&racks).for_each(|(host, rack)| found(host, rack));
            }
        }
        asked.extend(new.into_iter().map(str::to_owned));
        Ok(())
    }
}

fn read_table(file: &Path) -> Result<HashMap<String, String>> {
    let refuse = |why: String| invalid(TABLE_KEY, format_args!("{}: {why}", file.display()));
    let text = fs::read_to_string(file).map_err(|error| refuse(error.to_string()))?;
    let mut table = HashMap::default();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        match words.collect::<Vec<_>>()[..] {
            [] => {}
            [host, rack] => drop(table.insert(host.to_owned(), rack.to_owned())),
            _ => return Err(refuse(format!("line {number} is not a host and a rack"))),
        }
    }
    Ok(table)
}

fn run_script(script: &Path, hosts: &[&str]) -> Result<Vec<String>> {
    let refuse = |why: String| invalid(SCRIPT_KEY, format_args!("{}: {why}", script.display()));
    let output = Command::new(script).args(hosts).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| refuse(error.to_string()))?;
    if !output.status.success() {
        return Err(refuse(output.status.to_string()));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let racks: Vec<_> = printed.split_whitespace().map(str::to_owned).collect();
    if racks.len() != hosts.len() {
        return Err(refuse(format!("it printed {} racks for {} hosts", racks.len(), hosts.len())));
    }
    Ok(racks)
}
