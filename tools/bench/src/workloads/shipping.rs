//! What it costs to keep a replica. The nodes commit every second, and each commit waits for the store.

use std::{fs, net::SocketAddr, os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;

use super::Workload;
use crate::{
    bench::{Bench, CONNECTIONS},
    load::{self, Load},
    node::Node,
    pack,
    process::{self, Process},
    report::{CALLS_A_SECOND, Goal::AtLeast, RATIO},
};

const USER: &str = "benchmark";
const PASSWORD: &str = "only-on-loopback";

pub async fn run(bench: &Bench) -> Result<()> {
    bench.progress("shipping");
    let scratch = bench.scratch()?;
    let path = |name| scratch.path().join(name).display().to_string();
    process::run(
        bench
            .command("tenzro")
            .args(["db", "keygen", "--out", &path("key")]),
    )
    .await?;
    let with_replica = async |url: &str| {
        Node::new(
            bench,
            1,
            &[
                "--epoch",
                "1s",
                "--replica",
                url,
                "--replica-key",
                &path("key"),
                "--replica-credentials",
                &path("credentials"),
            ],
        )
        .await
    };
    fs::write(
        path("credentials"),
        format!("AWS_ACCESS_KEY_ID={USER}\nAWS_SECRET_ACCESS_KEY={PASSWORD}\n"),
    )?;
    fs::set_permissions(path("credentials"), fs::Permissions::from_mode(0o600))?;

    let server = s3_server(bench, scratch.path()).await?;
    let alone = Node::new(bench, 1, &["--epoch", "1s"]).await?;
    let to_directory = with_replica(&path("replica")).await?;
    let to_s3 = match &server {
        Some((_, address)) => {
            Some(with_replica(&format!("s3://evidence/ours?endpoint=http://{address}")).await?)
        }
        None => None,
    };
    let nodes = [Some(&alone), Some(&to_directory), to_s3.as_ref()];
    let mut loads = [None, None, None];
    for (load, node) in loads.iter_mut().zip(nodes.iter().flatten()) {
        *load = Some(Load::open(node.calls(), CONNECTIONS).await?);
    }
    let [alone, directory, s3] = load::rates(loads.each_mut(), bench.round()).await?;
    for node in nodes.iter().flatten() {
        pack::audit(node).await?;
    }

    let report = bench.report.section(Workload::Shipping);
    report.show("Without a replica", CALLS_A_SECOND, &alone);
    report.judge(
        "With a directory, to without",
        RATIO,
        &directory.over(&alone),
        AtLeast(0.9),
    );
    report.judge(
        "With MinIO on the same cores, to without",
        RATIO,
        &s3.over(&alone),
        AtLeast(0.9),
    );
    Ok(())
}

async fn s3_server(bench: &Bench, directory: &Path) -> Result<Option<(Process, SocketAddr)>> {
    let Some(mut minio) = bench.peer("minio/bin/minio")? else {
        return Ok(None);
    };
    let address = process::free_address()?;
    fs::create_dir_all(directory.join("minio/evidence"))?;
    minio
        .args(["server", "--quiet", "--address", &address.to_string()])
        .arg(directory.join("minio"));
    minio.env("HOME", directory).envs([
        ("MINIO_ROOT_USER", USER),
        ("MINIO_ROOT_PASSWORD", PASSWORD),
        ("MINIO_BROWSER", "off"),
        ("MINIO_UPDATE", "off"),
        ("MINIO_CI_CD", "1"),
    ]);
    let mut process = Process::start(&mut minio)?;
    let health = format!("http://{address}/minio/health/cluster");
    process
        .until(async || {
            reqwest::get(&health)
                .await
                .is_ok_and(|reply| reply.status().is_success())
        })
        .await?;
    Ok(Some((process, address)))
}
