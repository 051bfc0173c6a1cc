//! Why an application is slow, each cause with its evidence and a next step.
//!
//! A cause is reported only where it cost enough to be worth the user's time.

use foldhash::HashSet;
use serde::Serialize;

use super::queries::bottleneck;
use crate::events::Site;
use crate::model::{Micros, Model, Stage, StageKey, Status};
use crate::units::{bytes, count, short_site, time};

const SECOND: Micros = 1_000_000;
/// The worst of each kind.
const MOST_OF_A_KIND: usize = 5;

#[derive(Serialize)]
pub(super) struct Finding {
    kind: &'static str,
    title: String,
    evidence: String,
    advice: &'static str,
    link: String,
    #[serde(skip)]
    pub stage: Option<StageKey>,
    /// About how much time it cost.
    #[serde(skip)]
    cost: Micros,
}

/// A finding's kind, the end of its title, its evidence, its advice and its cost.
type OfStage = (&'static str, &'static str, String, &'static str, Micros);

pub(super) fn all(model: &Model) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, stage) in &model.stages {
        let elapsed = model.elapsed(stage.started, stage.ended);
        let found = [skew, spill, idle_slots, too_few, too_many]
            .into_iter()
            .filter_map(|test| test(stage, elapsed));
        findings.extend(found.map(|(kind, what, evidence, advice, cost)| Finding {
            kind,
            title: format!("Stage {} ({}) {what}", key.0, short_site(&stage.site)),
            evidence,
            advice,
            link: format!("stages/{}/{}", key.0, key.1),
            stage: Some(*key),
            cost,
        }));
    }
    findings.extend(recomputed(model).chain(overflowing_caches(model)).chain(redone(model)));
    findings.extend(slow_writes(model));
    findings.sort_by(|a, b| (b.cost, &a.link).cmp(&(a.cost, &b.link)));
    let mut kinds = Vec::new();
    findings.retain(|finding| {
        let has_room = kinds.iter().filter(|kind| **kind == finding.kind).count() < MOST_OF_A_KIND;
        kinds.extend(has_room.then_some(finding.kind));
        has_room
    });
    findings
}

fn skew(stage: &Stage, elapsed: Micros) -> Option<OfStage> {
    let (median, slowest) = stage.spread.as_ref()?;
    let excess = slowest.time.saturating_sub(*median);
    let is_skewed = stage.counts.succeeded >= 3
        && slowest.time >= 4 * median
        && excess >= SECOND.max(elapsed / 3);
    if !is_skewed {
        return None;
    }
    let task_bytes = slowest.bytes.input + slowest.bytes.shuffle_read;
    let stage_bytes = stage.bytes.input + stage.bytes.shuffle_read;
    let mut evidence = format!(
        "Partition {} took {}, and the median task {}.",
        slowest.partition,
        time(slowest.time),
        time(*median)
    );
    if stage.records > 0 {
        evidence += &format!(
            " It read {} of the stage's {}.",
            slowest.records,
            count(stage.records, "record")
        );
    }
    if stage_bytes > 0 {
        evidence += &format!(" Its input was {} of {}.", bytes(task_bytes), bytes(stage_bytes));
    }
    let is_twice_the_average = |part: u64, whole: u64| {
        whole > 0 && part.saturating_mul(stage.counts.succeeded.into()) / 2 >= whole
    };
    let has_more_data = is_twice_the_average(slowest.records, stage.records)
        || is_twice_the_average(task_bytes, stage_bytes);
    let advice = if has_more_data {
        "One key or file holds most of the data. Combine before the shuffle (reduceByKey, not groupByKey), add a \
         random suffix to the hot key, or repartition the input."
    } else if stage.records > 0 {
        "It read less than twice the average number of records, so some records cost more or its machine is slow. \
         Repartition to spread such records, or set spark.speculation=true."
    } else {
        "Its records were not counted. Check whether that partition has more of them, and repartition if so. If its \
         machine is slow, set spark.speculation=true."
    };
    Some(("skew", "is skewed", evidence, advice, excess))
}

fn spill(stage: &Stage, elapsed: Micros) -> Option<OfStage> {
    let evidence = format!(
        "Its tasks wrote {} to scratch files for want of memory.",
        bytes(stage.bytes.spilled)
    );
    let advice =
        "Use more partitions, so that each task holds less, or give executors more memory.";
    (stage.bytes.spilled >= 1 << 20).then_some((
        "spill",
        "spilled to disk",
        evidence,
        advice,
        elapsed / 3,
    ))
}

fn idle_slots(stage: &Stage, elapsed: Micros) -> Option<OfStage> {
    let capacity = elapsed * stage.slots as u64;
    let is_worth_it = stage.idle_time >= SECOND.max(capacity / 5)
        && stage.counts.succeeded > 0
        && stage.counts.failed == 0;
    let evidence = format!(
        "Slots stood free for {} in all, {}% of the stage's, while its tasks waited to run near their data.",
        time(stage.idle_time),
        (100 * stage.idle_time / capacity.max(1)).min(100),
    );
    let advice = "Lower spark.locality.wait, to 0 if the network is fast, or repartition so that the data is on every executor.";
    is_worth_it.then(|| {
        (
            "locality",
            "left slots idle",
            evidence,
            advice,
            stage.idle_time / stage.slots.max(1) as u64,
        )
    })
}

fn too_few(stage: &Stage, elapsed: Micros) -> Option<OfStage> {
    let is_narrow = stage.to_run == stage.width && stage.width * 2 <= stage.slots;
    let is_long =
        stage.task_time >= SECOND * stage.width as u64 && stage.status == Status::Succeeded;
    let evidence = format!(
        "It ran {} for {} on {} slots.",
        count(stage.width as u64, "task"),
        time(elapsed),
        stage.slots
    );
    let advice = "Give it two or three partitions for each slot, with repartition or a larger count. A gzip file is always one partition.";
    (is_narrow && is_long).then_some((
        "few-partitions",
        "has too few partitions",
        evidence,
        advice,
        elapsed / 2,
    ))
}

fn too_many(stage: &Stage, elapsed: Micros) -> Option<OfStage> {
    let (median, _) = stage.spread.as_ref()?;
    let is_fine =
        stage.width >= 5000.max(200 * stage.slots) && *median < 1000 && elapsed >= SECOND / 2;
    let evidence = format!(
        "It ran {} tasks on {} slots, and the median took {}.",
        stage.width,
        stage.slots,
        time(*median)
    );
    let advice = "Starting tasks costs more than their work. Use coalesce or a smaller count, or merge small files.";
    is_fine.then_some(("many-partitions", "has too many partitions", evidence, advice, elapsed / 2))
}

/// Of a chain that is always computed together, only the last is worth caching.
fn recomputed(model: &Model) -> impl Iterator<Item = Finding> {
    let often = || {
        model.lineage.nodes().filter(|(_, node)| node.computed.0 >= 3 && node.computed.1 >= SECOND)
    };
    let times = |id: &u64| model.lineage.get(*id).map(|node| node.computed.0);
    let covered: HashSet<u64> = often()
        .flat_map(|(_, node)| {
            node.parents.iter().filter(|parent| times(parent) == Some(node.computed.0)).copied()
        })
        .collect();
    let is_work = |parents: &[u64]| {
        parents.iter().any(|id| model.lineage.get(*id).is_some_and(|it| !it.shuffles))
    };
    let worth = often().filter(move |(id, node)| {
        !covered.contains(id) && is_work(&node.parents) && node.site.line > 0
    });
    worth.filter(|(_, node)| !node.was_cached).map(|(id, node)| {
        let (stages, task_time) = node.computed;
        Finding {
            kind: "recomputed",
            title: format!("{} is computed again and again", node.label()),
            evidence: format!(
                "{stages} stages each computed all of it, and their tasks took {} in all.",
                time(task_time)
            ),
            advice: "Call cache() on it before its first use, and unpersist() after its last.",
            link: format!("rdd/{id}"),
            stage: None,
            cost: task_time / 2,
        }
    })
}

fn overflowing_caches(model: &Model) -> impl Iterator<Item = Finding> {
    model.caches.iter().filter(|(_, cache)| cache.evicted + cache.refused > 0).map(|(id, cache)| Finding {
        kind: "cache",
        title: format!("The cache of {} does not fit", model.cache_name(*id, cache)),
        evidence: format!(
            "There was no room for a partition {}, and {} evicted. {} of its {} are cached, in {}.",
            count(cache.refused, "time"),
            count(cache.evicted, "partition") + if cache.evicted == 1 { " was" } else { " were" },
            cache.cached_partitions(),
            cache.partitions,
            bytes(cache.size().0),
        ),
        advice: "What is not cached is computed again on each use. Persist it with MEMORY_AND_DISK, unpersist other \
                 datasets, or give executors more memory.",
        link: format!("storage/{id}"),
        stage: None,
        cost: SECOND,
    })
}

/// A write's commit runs on the driver, so no stage shows its time.
fn slow_writes(model: &Model) -> impl Iterator<Item = Finding> {
    let long_queries = model
        .queries
        .iter()
        .filter(|(_, query)| model.elapsed(query.started, query.ended) >= SECOND);
    long_queries.filter_map(|(id, query)| {
        let plan = query.plan_at(model.now);
        let write = &plan[bottleneck(&plan)?];
        let write_time = write.nanos? / 1000;
        if !write.label.starts_with("Write") || write_time < SECOND {
            return None;
        }
        let site = write.site.as_ref().map_or_else(|| query.site.clone(), Site::to_string);
        let plan_time = plan.iter().filter_map(|operator| operator.nanos).sum::<u64>() / 1000;
        Some(Finding {
            kind: "write",
            title: format!("Query {id} ({}) spends most of its time writing", short_site(&site)),
            evidence: format!("The write took {} of its operators' {}, with the commit.", time(write_time), time(plan_time)),
            advice: "Write fewer and larger files: repartition by the partition columns first, or partition by a column \
                     with fewer values. If the files are large already, try Parquet or a lighter compression.",
            link: format!("sql/{id}"),
            stage: None,
            cost: write_time / 2,
        })
    })
}

fn redone(model: &Model) -> Option<Finding> {
    let lost = model
        .executors
        .iter()
        .filter(|(_, executor)| executor.loss.is_some() && executor.slots > 0);
    let (id, latest) = lost.clone().max_by_key(|(_, executor)| executor.removed)?;
    let lost_tasks: u64 = lost.clone().map(|(_, executor)| executor.lost_tasks as u64).sum();
    let lost_blocks: u64 = lost.clone().map(|(_, executor)| executor.lost_blocks as u64).sum();
    let retries = model.stages.iter().filter(|((_, attempt), _)| *attempt > 0);
    let retried_stages = retries.clone().count() as u64;
    if lost_tasks + lost_blocks + retried_stages == 0 {
        return None;
    }
    let cost = model.recovery_time + retries.map(|(_, stage)| stage.task_time).sum::<Micros>();

    let mut evidence = format!(
        "{} and {} were lost.",
        count(lost_tasks, "running task"),
        count(lost_blocks, "cached partition")
    );
    let recomputed: Vec<String> =
        [(model.recovered_partitions, "cached partition"), (retried_stages, "stage")]
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count(number, noun))
            .collect();
    if !recomputed.is_empty() {
        evidence +=
            &format!(" Tasks spent {} computing {} again.", time(cost), recomputed.join(" and "));
    }
    let cause = latest.loss.as_deref().and_then(|loss| loss.lines().next()).unwrap_or_default();
    evidence += &format!(" Executor {id} {cause}.");
    Some(Finding {
        kind: "redone",
        title: format!(
            "Work was redone after the loss of {}",
            count(lost.count() as u64, "executor")
        ),
        evidence,
        advice: "The executors page says why each was lost. If losses are to be expected, checkpoint after costly stages.",
        link: "executors".to_owned(),
        stage: None,
        cost,
    })
}
