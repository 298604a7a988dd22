//! Plays the core incidents against the real agent, and shows what it finds.

use anyhow::{Context, Result};
use rig::{Rig, eventually, incidents, scripted_faults};

const COLUMNS: usize = 80;

fn main() -> Result<()> {
    outlive_interrupts();
    let core = incidents::core()?;
    let rig = Rig::new("auto")?;
    let mut agent = incidents::agent(&rig, &core, "--output text --node-name demo")?;
    tell(&format!(
        "The agent watches a sealed network namespace, with a stand-in proxy at {}. Long values \
         are cut short here; the agent prints them whole.",
        incidents::PROXY
    ));
    let show = |story: &str, play: &dyn Fn() -> Result<()>| {
        println!();
        tell(story);
        let shown = agent.stdout().len();
        play()?;
        let unseen =
            || agent.stdout().get(shown..).filter(|new| new.ends_with('\n')).map(str::to_owned);
        quote(&eventually(|| unseen().context("the agent printed no finding"))?);
        anyhow::Ok(())
    };
    for incident in &core {
        show(&incident.story, &|| incident.play(&rig, &agent))?;
    }
    for fault in &scripted_faults::ALL {
        show(fault.story, &|| fault.play(&rig, &agent).map(drop))?;
    }
    println!("\n$ proxywatch status");
    quote(&agent.status("text")?);
    println!("\n$ curl {}/metrics", agent.address()?);
    let metrics = agent.metrics()?;
    for name in ["capture_up", "requests_total", "events_lost_total"] {
        metrics.select(name).for_each(|line| println!("{line}"));
    }
    agent.terminate()
}

fn tell(story: &str) {
    let layout = textwrap::Options::new(COLUMNS).initial_indent("# ").subsequent_indent("# ");
    println!("{}", textwrap::fill(story, layout));
}

fn quote(output: &str) {
    for line in output.lines() {
        if line.len() > COLUMNS {
            println!("{}...", &line[..line.floor_char_boundary(COLUMNS - 3)]);
        } else {
            println!("{line}");
        }
    }
}

/// Ctrl-C ends the agent, which ends the demonstration; this process must stay to clean up.
#[expect(unsafe_code, reason = "the kernel boundary")]
fn outlive_interrupts() {
    extern "C" fn ignore(_: libc::c_int) {}
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler does nothing. Unlike `SIG_IGN`, it is not passed on to children.
        unsafe { libc::signal(signal, ignore as *const () as libc::sighandler_t) };
    }
}
