use std::collections::BTreeMap;

use firesteel_files::{CsvOptions, Error};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Folder, csv_records, refused, utf16};

const CLEAN: &str = "full_name,price,active\nAnn,1.5,true\nZoë,,false\n";

#[derive(Debug, PartialEq, Deserialize)]
struct Item {
    full_name: String,
    price: Option<f64>,
    active: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Contact {
    name: Option<String>,
    #[serde(alias = "mail")]
    email: Option<String>,
}

fn read_with<T: DeserializeOwned>(
    text: impl AsRef<[u8]>,
    options: CsvOptions,
) -> Result<Vec<T>, Error> {
    csv_records(Folder::new().write("in.csv", text), &options)
}

fn read<T: DeserializeOwned>(text: impl AsRef<[u8]>) -> Result<Vec<T>, Error> {
    read_with(text, CsvOptions::new())
}

fn items() -> [Item; 2] {
    let item = |name: &str, price, active| Item { full_name: name.into(), price, active };
    [item("Ann", Some(1.5), true), item("Zoë", None, false)]
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let semicolons = CLEAN.replace(',', ";");
    let variants = [
        CLEAN.to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\r\n \n,,,,\n"),
        CLEAN.replace("true", "TRUE").replace("false", "False"),
        CLEAN.replace("full_name,price", "\"Full\nName\", PRICE "),
        CLEAN.replace("Zoë", "\u{feff}full_name,price,active\nZoë"),
        format!("\u{feff}{}", CLEAN.trim_end()),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("\nPrices, \"final\n\n{semicolons}"),
        format!("Report,,\nprice,in euros,\n,,\n{CLEAN}"),
        semicolons,
        "\"active\",\"x\",\"price\",\"full_name\"\n\"1\",\"\",\"1.5\", \"Ann\"\n\"\",\"\"\n0,,\"\",Zoë".into(),
    ];
    for text in variants {
        for options in [CsvOptions::new(), CsvOptions::new().single_line(true)] {
            assert_eq!(read_with::<Item>(&text, options).expect(&text), items(), "{text}");
        }
    }
    assert_eq!(read::<Item>(utf16(&CLEAN.replace(',', "\t"))).unwrap(), items());
    assert_eq!(read::<Item>("").unwrap(), []);
    assert_eq!(read::<Item>("full_name,price,active").unwrap(), []);
}

#[test]
fn what_is_ambiguous_names_its_option_and_that_option_settles_it() {
    let options = CsvOptions::new;
    let cases: [(&[u8], _, _); 4] = [
        (b"full_name,price,active\nAnn,1.5,1\nZo\xeb,,0", "encoding", options().encoding("latin1")),
        (
            b"full_name;price;active\nAnn;1,5;1\nZo\xc3\xab;;0",
            "decimal_comma",
            options().decimal_comma(true),
        ),
        (b"Ann;1.5;true\nZo\xc3\xab;;false", "header(false)", options().header(false)),
        (
            b"full_name~price~active\nAnn~1.5~1\nZo\xc3\xab~~0",
            "delimiter",
            options().delimiter('~'),
        ),
    ];
    for (text, option, options) in cases {
        refused(read::<Item>(text), &["in.csv, line", option]);
        assert_eq!(read_with::<Item>(text, options).unwrap(), items());
    }
    refused(read_with::<Item>(CLEAN, options().decimal_comma(true)), &["\"1.5\"", "point"]);
    refused(read_with::<Item>(CLEAN, options().encoding("klingon")), &["klingon"]);
    refused(read::<Vec<String>>("a,b;c\n1,2;3"), &["',' or by ';'", "delimiter"]);
}

#[test]
fn a_row_that_does_not_fit_is_named_with_line_column_and_value() {
    let with = |row| read::<Item>(format!("{CLEAN}\"two\nlines\",1,true\n{row}\n"));
    refused(with("Bo,n/a,true"), &["in.csv, line 6", "column 2 (price)", "\"n/a\"", "f64"]);
    refused(with("Bo,1"), &["line 6", "has 2 cells", "header has 3"]);
    refused(with("Lee, Bo,1,true"), &["line 6", "has 4 cells"]);
    refused(read::<Item>("full_name,price\nAnn,1"), &["no column for the field `active`"]);
    refused(read::<Item>("full_name,price,Active,ACTIVE\n"), &["both match", "`active`"]);
}

#[test]
fn optional_fields_are_never_silently_none() {
    refused(read::<Contact>("Nom,Courriel\nAnn,a@b"), &["found no header", "name", "email"]);
    let renamed = "name,address\nAnn,a@b";
    refused(read::<Contact>(renamed), &["`email`", "address", "allow_missing_columns"]);
    let bare = [Contact { name: Some("Ann".into()), email: None }];
    let allowed = CsvOptions::new().allow_missing_columns(true);
    assert_eq!(read_with::<Contact>(renamed, allowed).unwrap(), bare);
    assert_eq!(read::<Contact>("name\nAnn").unwrap(), bare);
    assert_eq!(read::<Contact>("name,mail,age\nAnn,,3").unwrap(), bare);
    assert_eq!(read::<Contact>("Staff,\nname,email\nAnn,").unwrap(), bare);
}

#[test]
fn rows_are_never_silently_dropped_or_swapped() {
    refused(read::<Contact>("Ann,a@b\nname,email\nBo,b@c"), &["line 1", "skip_lines"]);
    refused(
        read::<Contact>("name,email\nAnn,a@b\nemail,name\nb@c,Bo"),
        &["line 3", "another order"],
    );
    refused(read::<(String, u32)>("a,1\nb,2"), &["line 1", "header(false)"]);
    assert_eq!(read::<String>("word\na\nword\n").unwrap(), ["a", "word"]);
}

#[test]
fn a_total_row_is_counted_or_dropped_only_on_request() {
    let text = "region,sales\nNorth,1\nSouth,2\nTotal,3\n";
    refused(read::<(String, u8)>(text), &["line 4", "skip_totals"]);
    let count = |skip| read_with::<(String, u8)>(text, CsvOptions::new().skip_totals(skip));
    assert_eq!([true, false].map(|skip| count(skip).unwrap().len()), [2, 3]);
}

#[test]
fn an_unclosed_quote_does_not_swallow_the_file() {
    let text = "name,email\nAnn,\"a@b\nBo,b@c\n";
    refused(read::<Contact>(text), &["line 2", "column 2", "never closed", "quote(None)"]);
    refused(read::<Contact>(format!("{text}Cy,\"c@d\"\n")), &["line 2", "followed by"]);
    assert_eq!(read_with::<Contact>(text, CsvOptions::new().quote(None)).unwrap().len(), 2);
}

#[test]
fn a_false_promise_of_single_lines_is_an_error() {
    let text = "name,email\nAnn,\"a\nBo,b\nCy,c\"\n";
    assert_eq!(read::<Contact>(text).unwrap().len(), 1);
    refused(read_with::<Contact>(text, CsvOptions::new().single_line(true)), &["single_line"]);
}

#[test]
fn tuples_lists_and_maps_find_their_separator_too() {
    let text = "Sales\nname;count\nLee, Bo;2\n";
    assert_eq!(read::<(String, u8)>(text).unwrap(), [("Lee, Bo".into(), 2)]);
    refused(read::<Vec<String>>(text), &["skip_lines"]);
    let skipping = || CsvOptions::new().skip_lines(1);
    assert_eq!(read_with::<Vec<String>>(text, skipping()).unwrap(), [["Lee, Bo", "2"]]);
    assert_eq!(read_with::<BTreeMap<String, String>>(text, skipping()).unwrap()[0]["count"], "2");
    let bare = CsvOptions::new().header(false);
    assert_eq!(read_with::<(String, u8)>("Lee, Bo;2", bare.clone()).unwrap()[0].1, 2);
    assert_eq!(read_with::<Vec<f64>>("1,5", bare.clone().decimal_comma(true)).unwrap(), [[1.5]]);
    assert_eq!(read_with::<(String, u8)>(" a , 1", bare.trim(false)).unwrap(), [(" a ".into(), 1)]);
}
