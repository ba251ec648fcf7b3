use npuprof_sim::SlowRank;
use npuprof_sim::comm::{Cluster, Member, SlowLink};
use serde_json::Value;
use tempfile::TempDir;

use super::folder;
use crate::support::{npuprof, read_json};

const TOTAL: &str = "Total HCCL Operators";

struct Simulated(TempDir, Vec<Member>);

impl Simulated {
    fn new(cluster: Cluster) -> Self {
        let folder = folder();
        let members = cluster.write(folder.path()).unwrap();
        Self(folder, members)
    }

    /// The answer about the second iteration.
    fn query(&self, data_type: u8, id: i32, stem: &str) -> Value {
        let line = format!("query -dir DIR --data-type {data_type} --id {id} --model-id 1 --iteration-id 2");
        npuprof(&line, self.0.path()).exits(0);
        read_json(&self.0.path().join(format!("query/{stem}_{id}_1_2.json")))
    }

    /// Whatever the advice of each of the two answers calls slow.
    fn culprits(&self) -> [Vec<String>; 2] {
        [self.query(6, -1, "communication"), self.query(7, -1, "matrix")].map(|answer| {
            let text = answer.to_string();
            let sentences = text.split(['"', '.']).filter_map(|sentence| sentence.split_once(" is slow"));
            let mut named: Vec<_> = sentences.map(|(who, _)| who.trim().to_owned()).collect();
            named.sort();
            named.dedup();
            named
        })
    }
}

#[test]
fn a_healthy_cluster_has_no_culprit() {
    for seed in 1..=3 {
        assert_eq!(Simulated::new(Cluster { seed, ..Cluster::default() }).culprits(), [[""; 0]; 2]);
    }
}

#[test]
fn planted_faults_are_named_and_nothing_else_is() {
    let (slow_rank, slow_link) = (Some(SlowRank { rank: 4, factor: 1.5 }), Some(SlowLink { from: 1, factor: 3.0 }));
    let (rank, link) = ("Rank 4", "The HCCS link from rank 1 to rank 2");
    let culprits =
        |slow_rank, slow_link| Simulated::new(Cluster { slow_rank, slow_link, ..Cluster::default() }).culprits();
    assert_eq!(culprits(slow_rank, None), [vec![rank], vec![]]);
    assert_eq!(culprits(None, slow_link), [[link]; 2]);
    assert_eq!(culprits(slow_rank, slow_link), [vec![rank, link], vec![link]]);
    let between_servers = Some(SlowLink { from: 5, factor: 3.0 });
    assert_eq!(culprits(None, between_servers), [["The RDMA link from rank 5 to rank 0"]; 2]);
}

#[test]
fn each_rank_starts_by_its_own_server_s_clock() {
    let cluster = Simulated::new(Cluster::default());
    let answer = cluster.query(6, -1, "communication");
    let (_, by_rank) = answer.as_object().unwrap().iter().find(|(name, _)| name.contains("allReduce")).unwrap();
    assert_ne!(cluster.1[0].clocks.host_uptime, cluster.1[5].clocks.host_uptime);
    for (rank, member) in cluster.1.iter().enumerate() {
        let (times, run) = (&by_rank[rank.to_string()]["Communication Time Info"], member.collectives[3].run());
        let start = member.clocks.epoch(run.start) as f64 / 1e3;
        assert!((times["Start Timestamp(us)"].as_f64().unwrap() - start).abs() < 1.0, "{rank}: {times}");
        assert_eq!(times["Elapse Time(ms)"], run.duration() as f64 / 1e6);
    }
}

#[test]
fn the_critical_path_leaves_out_a_collective_that_computing_hides() {
    let cluster = Simulated::new(Cluster::default());
    let kind = |name: &str| name.split("__").next().unwrap().to_owned();
    let keys = |answer: Value| answer.as_object().unwrap().keys().map(|name| kind(name)).collect::<Vec<_>>();
    assert_eq!(keys(cluster.query(6, -1, "communication")), ["hcom_broadcast", "hcom_allReduce", TOTAL]);
    assert_eq!(keys(cluster.query(9, 3, "communication_cpa")), ["hcom_allReduce", TOTAL]);
    let matrix = cluster.query(10, 3, "matrix_cpa");
    let names: Vec<_> =
        matrix.as_array().unwrap().iter().map(|entry| kind(entry["op_name"].as_str().unwrap())).collect();
    assert_eq!(names, ["hcom_allReduce", TOTAL]);
    assert_eq!(matrix[0]["link_info"], matrix[1]["link_info"]);
}
