use std::fs::File;

use firesteel_files::{InputFile, group, split};

use crate::{Folder, list, refused};

fn tree(names: &[&str]) -> Folder {
    let folder = Folder::new();
    names.iter().for_each(|name| drop(folder.write(name, name)));
    folder
}

/// Lists `spec`, in which `@` stands for the folder.
fn names(folder: &Folder, spec: &str) -> Vec<String> {
    let files = list(spec.replace('@', folder.0.path().to_str().unwrap())).unwrap();
    files.iter().map(|it| it.path.strip_prefix(&folder.0).unwrap().display().to_string()).collect()
}

fn sparse(folder: &Folder, name: &str, len: u64) -> InputFile {
    File::create(folder.path(name)).unwrap().set_len(len).unwrap();
    list(folder.path(name)).unwrap().remove(0)
}

#[test]
fn a_folder_gives_its_visible_files_by_name() {
    let folder = tree(&["part-0", "b.txt", "_SUCCESS", ".hidden", "_temporary/x", "c_"]);
    assert_eq!(names(&folder, "@"), ["b.txt", "c_", "part-0"]);
    assert!(list(folder.path("_SUCCESS")).unwrap()[0].is_hidden());
    assert_eq!(list(&Folder::new().0).unwrap(), []);
}

#[test]
fn a_folder_inside_an_input_folder_is_an_error() {
    refused(list(&tree(&["a.txt", "nested/b.txt"]).0), &["nested", "glob"]);
}

#[test]
fn globs_match_as_in_spark() {
    let folder = tree(&["a1.log", "a2.log", "b1.log", "a10.txt", "_a.log"]);
    assert_eq!(names(&folder, "@/*.log"), ["a1.log", "a2.log", "b1.log"]);
    assert_eq!(names(&folder, "@/a?.*"), ["a1.log", "a2.log"]);
    assert_eq!(names(&folder, "@/[^a]*"), ["b1.log"]);
    assert_eq!(names(&folder, "@/{b1,a{2,3},b?}.log"), ["a2.log", "b1.log"]);
    assert_eq!(names(&folder, "@/a[0-1]**"), ["a1.log", "a10.txt"]);
}

#[test]
fn a_glob_can_match_folders_but_not_hidden_ones() {
    let folder = tree(&["day=1/part-0", "day=1/_SUCCESS", "day=2/part-0", ".staging/part-0", "x"]);
    for glob in ["@/day=*", "@/*/part-*", "@/{day=1/part-0,day=2}"] {
        assert_eq!(names(&folder, glob), ["day=1/part-0", "day=2/part-0"]);
    }
}

#[test]
fn a_comma_list_keeps_its_order_and_may_repeat_a_file() {
    assert_eq!(names(&tree(&["a", "b"]), "@/b,file://@/a,file:@/b"), ["b", "a", "b"]);
}

#[test]
fn a_path_that_exists_is_taken_literally() {
    let awkward = ["a,b.txt", "[x] {y}/z.txt", "100%.txt", "a%20b", "données/日本.txt", "what?*"];
    let folder = tree(&awkward);
    for name in awkward {
        assert_eq!(names(&folder, &format!("@/{name}")), [name]);
        assert_eq!(names(&folder, &format!("file://@/{name}")), [name]);
    }
    assert_eq!(names(&folder, "@/[x] {y}/*.txt"), ["[x] {y}/z.txt"]);
    assert_eq!(names(&folder, r"@/a\,*"), ["a,b.txt"]);
}

#[test]
fn a_relative_path_becomes_absolute() {
    assert!(list("Cargo.tom?").unwrap()[0].path.is_absolute());
}

#[test]
fn missing_input_is_named() {
    let folder = tree(&["a"]);
    assert!(refused(list(folder.path("absent")), &["absent", "does not exist"]).is_missing_input());
    assert!(refused(list(folder.path("*.csv")), &["*.csv", "matches no"]).is_missing_input());
    assert!(refused(list(""), &["empty"]).is_missing_input());
    refused(list(folder.path("[a")), &["[a", "not a valid glob"]);
}

#[test]
fn what_is_not_a_local_file_is_refused_by_name() {
    refused(list("ftp://host/key"), &["ftp://", "not supported"]);
    refused(list("file://host/data"), &["cannot name a host"]);
    refused(list("/dev/null"), &["device"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_survives_serde() {
    let (folder, name) = (Folder::new(), b"caf\xe9");
    let file =
        folder.write(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name), "x");
    let copy: InputFile = serde_json::from_str(&serde_json::to_string(&file).unwrap()).unwrap();
    assert_eq!(list(folder.path("caf*")).unwrap(), [copy]);
}

#[test]
fn partition_counts_equal_sparks() {
    let folder = Folder::new();
    let one = sparse(&folder, "one", 101);
    assert_eq!(
        [1, 2, 3, 7, 60, 500].map(|n| split(vec![one.clone()], n).len()),
        [1, 2, 3, 8, 101, 101]
    );
    let two = vec![sparse(&folder, "big", 1000), sparse(&folder, "small", 2)];
    assert_eq!([1, 4].map(|n| split(two.clone(), n).len()), [2, 5]);
    assert_eq!(split(vec![sparse(&folder, "huge", 99 << 20)], 0).len(), 3);
    assert_eq!(split(vec![sparse(&folder, "packed.GZ", 99 << 20)], 9).len(), 1);
    assert!(matches!(&split(vec![sparse(&folder, "empty", 0)], 3)[..], [only] if only.is_empty()));
}

#[test]
fn groups_are_even_and_bounded() {
    let folder = Folder::new();
    let sizes = |len, min_partitions| {
        let groups = group(vec![sparse(&folder, "file", len); 6], min_partitions);
        groups.iter().map(Vec::len).collect::<Vec<_>>()
    };
    assert_eq!(sizes(10, 2), [3, 3]);
    assert_eq!(sizes(0, 2), [6]);
    assert_eq!(sizes(30 << 20, 1), [2, 2, 2]);
    assert!(group(Vec::new(), 2).is_empty());
}
