//! Twenty episodes of games that are not ours, beside `coworld`.

use serde_json::{Value, json};

use crate::measure::{Bench, interleave, verdict};

pub fn paint_arena(bench: &Bench) {
    bench.run("python3", r#"-c "import coworld, shutil; shutil.copytree(coworld.__path__[0] + '/examples/paintarena', 'paint')""#);
    build(bench, "paint", |template| {
        template["certification"]["game_config"]["max_ticks"] = json!(1);
        template["certification"]["game_config"]["tick_rate"] = json!(60);
    });
    twenty_episodes(bench, "paint", 8.0);
}

/// `MEADOW` is the folder with the Dockerfile in a checkout of `Metta-AI/coworld-meadow`.
pub fn meadow(bench: &Bench) {
    let Ok(folder) = std::env::var("MEADOW") else {
        return println!("  left out, since MEADOW names no folder");
    };
    bench.run(
        "cp",
        &format!("-r {} meadow", shlex::try_quote(&folder).unwrap()),
    );
    build(bench, "meadow", |_| {});
    twenty_episodes(bench, "meadow", 10.0);
}

fn build(bench: &Bench, project: &str, change: fn(&mut Value)) {
    let path = format!("{project}/coworld_manifest_template.json");
    let mut template = bench.json(&path);
    template.as_object_mut().unwrap().remove("commissioner");
    template["game"]
        .as_object_mut()
        .unwrap()
        .remove("replay_viewer");
    change(&mut template);
    bench.write(&path, &template);
    bench.sandlot(&format!("build --project {project} --version 0.0.1"));
}

fn twenty_episodes(bench: &Bench, project: &str, target: f64) {
    let line = format!("run-episode {project}/dist/coworld_manifest.json -n 20");
    let [theirs, reused, fresh] = interleave(
        1,
        [
            ("coworld, 20 episodes", &|| bench.coworld(&line)),
            ("sandlot, in reused containers", &|| {
                bench.watched_sandlot(&format!("{line} --reuse-containers"));
                bench.report();
            }),
            ("sandlot, in fresh containers", &|| {
                bench.watched_sandlot(&line);
                bench.report();
            }),
        ],
    );
    verdict("coworld / sandlot", theirs / reused, target..);
    println!("  {:9.2}    the same in fresh containers", theirs / fresh);
}
