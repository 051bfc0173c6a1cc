use firesteel_cluster::Master;

#[test]
fn every_form_parses_and_displays_as_itself() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let local = |threads, max_failures| Master::Local { threads, max_failures };
    let cluster = Master::LocalCluster { executors: 2, cores: 1, memory_mib: 1024 };
    for (text, master) in [
        ("local", local(1, 1)),
        ("local[8]", local(8, 1)),
        ("local[*]", local(cores, 1)),
        ("local[2 , 4]", local(2, 4)),
        ("local[*,3]", local(cores, 3)),
        ("local-cluster[ 2, 1 ,1024 ]", cluster),
    ] {
        assert_eq!(text.parse().as_ref(), Ok(&master));
        assert_eq!(master.to_string().parse(), Ok(master));
    }
}

#[test]
fn a_bad_master_is_named_beside_the_valid_forms() {
    let unknown =
        ["", "yarns", "local[", "local[]", "local[2]x", "local[1,2,3]", "local-cluster[2,1]"];
    let absurd = ["local[0]", "local[-1]", "local[2,0]", "local[999999]", "local-cluster[2,1,0]"];
    for text in unknown.into_iter().chain(absurd) {
        let message = text.parse::<Master>().unwrap_err().to_string();
        assert!(message.contains(text) && message.contains("local-cluster[W,C,MiB]"), "{message}");
    }
}

#[test]
fn a_hosts_file_may_be_saved_as_people_save_one() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}# Workers\r\nA.example\r\n\r\n b:7079 , ::1 # spare\r\na.example",
    )
    .unwrap();
    let master: Master = format!("hosts-file://{}", file.path().display()).parse().unwrap();
    assert_eq!(master.to_string(), "hosts://a.example:7078,b:7079,[::1]:7078");
    assert!("hosts://a:port".parse::<Master>().unwrap_err().to_string().contains("a:port"));
}

#[test]
fn mesos_is_said_to_be_retired_and_the_masters_that_work_are_listed() {
    let message = "mesos://host:5050".parse::<Master>().unwrap_err().to_string();
    assert!(
        ["Apache retired Mesos", "hosts://", "k8s://", "yarn"]
            .iter()
            .all(|it| message.contains(it))
    );
}
