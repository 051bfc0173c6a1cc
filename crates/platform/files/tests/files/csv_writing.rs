use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use firesteel_files::{Compression, CsvOptions, CsvWriter, Error, InputFile, read_text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Folder, csv_records, refused};

const PIECES: [&str; 21] = [
    "", " ", "\t", ",", ";", "|", "\"", "'", "\n", "\r\n", "\u{feff}", "é", "1", "1.5", "true",
    "sep=", "text", "note", "_1", "_2", "Total",
];

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    score: Option<f64>,
    level: Level,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Level {
    Low,
    High,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Numbered {
    number: i64,
    #[serde(flatten)]
    rest: HashMap<String, serde_json::Value>,
}

fn save<T: Serialize>(
    folder: &Folder,
    records: &[T],
    options: &CsvOptions,
) -> Result<InputFile, Error> {
    folder.save(|staging| {
        let mut writer = CsvWriter::new(staging.create(0, 0, ".csv", Compression::None)?, options);
        records.iter().try_for_each(|record| writer.write(record))?;
        writer.finish()
    })
}

#[track_caller]
fn assert_round_trip<T>(records: &[T], options: &CsvOptions)
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    let folder = Folder::new();
    let file = save(&folder, records, options).unwrap();
    let context = format!("{options:?} wrote {:?}", read_text(&file).unwrap());
    assert_eq!(csv_records::<T>(file, options).expect(&context), records, "{context}");
}

#[test]
fn plain_records_make_a_plain_file() {
    let entry = Entry { text: "a \"b\"".into(), note: None, score: Some(0.5), level: Level::Low };
    let folder = Folder::new();
    let text = read_text(&save(&folder, &[entry], &CsvOptions::new()).unwrap()).unwrap();
    assert_eq!(text, "text,note,score,level\n\"a \"\"b\"\"\",,0.5,Low\n");
}

#[test]
fn any_records_read_back_equal_with_any_options() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut options = CsvOptions::new().header(random.bool()).decimal_comma(random.bool());
        options = options.skip_lines(random.usize(..2)).trim(random.bool());
        options = match seed % 5 {
            0 => options.delimiter(random.choice([',', '\t', ' ', ':']).unwrap()),
            1 => options.quote('\''),
            2 => options.encoding("utf-16be"),
            _ => options,
        };
        let mut source = random.fork();
        let mut text = || -> String {
            (0..source.usize(..3)).map(|_| source.choice(PIECES).unwrap()).collect()
        };
        let entries = [(); 8].map(|()| Entry {
            text: text(),
            note: random.bool().then(&mut text),
            score: random.bool().then(|| 1e20_f64.powf(random.f64() * 2.0 - 1.0)),
            level: if random.bool() { Level::Low } else { Level::High },
        });
        assert_round_trip(&entries, &options);
        assert_round_trip(&[(); 8].map(|()| text()), &options);
        assert_round_trip(&[(); 8].map(|()| (text(), vec![text(), text()])), &options);
    }
}

#[test]
fn awkward_shapes_read_back_equal() {
    for options in [CsvOptions::new(), CsvOptions::new().header(false).single_line(true)] {
        assert_round_trip(
            &[(None, None), (Some("_1".to_owned()), Some("_2".to_owned()))],
            &options,
        );
        assert_round_trip(&[None, Some(1), None], &options);
        assert_round_trip(&[(' ', (u128::MAX, [f32::INFINITY, 0.1]), true)], &options);
        assert_round_trip(&[("é".to_owned(), 1)], &options.clone().encoding("latin1").quote(None));
        assert_round_trip::<Entry>(&[], &options);
    }
    let rest = || serde_json::from_str(r#"{"a": "1", "b": 1.5, "c": null, "d": true, "e": ""}"#);
    let numbered = [1, -2, 3].map(|number| Numbered { number, rest: rest().unwrap() });
    assert_round_trip(&numbered, &CsvOptions::new().decimal_comma(true));
}

#[test]
fn what_could_not_read_back_equal_is_refused() {
    let (folder, options) = (Folder::new(), CsvOptions::new);
    let map = |key| BTreeMap::from([(key, 1)]);
    refused(save(&folder, &[(1, Some(None::<u8>))], &options()), &["part-00000.csv", "Some(None)"]);
    refused(save(&folder, &[Some("")], &options()), &["read back as `None`"]);
    refused(save(&folder, &[Some((1, 2))], &options()), &["single value"]);
    refused(save(&folder, &[(vec![1], 2)], &options()), &["must come last"]);
    refused(save(&folder, &[vec![1], vec![1, 2]], &options()), &["record 2", "header has 1"]);
    refused(save(&folder, &[map("a"), map("b")], &options()), &["record 2", "lacks the key"]);
    refused(save(&folder, &["a\nb"], &options().single_line(true)), &["single_line"]);
    refused(save(&folder, &["a,b"], &options().quote(None)), &["without quotes"]);
    refused(save(&folder, &["日本"], &options().encoding("latin1")), &["cannot hold"]);
}
