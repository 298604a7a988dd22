//! Breaks the settings of real programs, applies the changes that are advised, and runs them again.
//!
//! Each misroute is diagnosed twice: by the running agent, and with the program taken out of the
//! model, as a stranger. Control runs of the program judge both.

use std::sync::Mutex;
use std::time::Instant;
use std::{env, fmt, thread};

use anyhow::{Context, Result, ensure};
use rig::recorder::{Case, Coverage, PROXY, Recorder, SERVICE_RANGE, Truth, Went};
use rig::{CLIENTS, Rig};

use crate::evidence::{Diagnosis, diagnose};
use crate::table::{PROGRAMS, RealProgram};

/// What came of some diagnoses.
#[derive(Default)]
struct Score {
    misroutes: usize,
    certain: usize,
    /// The misroutes that some list can end.
    fixable: usize,
    wrongly_certain: Vec<String>,
    wrongly_hopeless: Vec<String>,
    unfixed: Vec<String>,
}

#[derive(Default)]
struct Scores {
    cases: usize,
    known: Score,
    stranger: Score,
}

#[test]
fn advice_mends_real_programs_and_strangers() -> Result<()> {
    let only = env::var("CLIENTS_ONLY").ok();
    let is_wanted = |program: &&RealProgram| {
        only.as_ref().is_none_or(|names| names.split(',').any(|name| name == program.name))
    };
    let queue = Mutex::new(PROGRAMS.iter().filter(is_wanted));
    let results = Mutex::new(Vec::new());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(program) = next() {
                    let result = measure(program).context(program.name);
                    results.lock().unwrap().push(result);
                }
            });
        }
    });

    let (mut total, mut programs, mut errors) = (Scores::default(), 0, Vec::new());
    for result in results.into_inner()? {
        match result {
            Ok(scores) => {
                programs += 1;
                total.cases += scores.cases;
                total.known.add(scores.known);
                total.stranger.add(scores.stranger);
            }
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    total.known.print_failures("known");
    total.stranger.print_failures("stranger");
    println!("{programs} programs, {total}");
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    ensure!(programs > 0, "CLIENTS_ONLY names no program");
    total.known.check().context("with the agent")?;
    total.stranger.check().context("as strangers")
}

fn measure(program: &RealProgram) -> Result<Scores> {
    let started = Instant::now();
    let (rig, command) = (Rig::new("ebpf")?, program.command()?);
    let mut recorder = Recorder::new(&rig, &command)?;
    let mut agent = rig.agent(&format!("--proxy {PROXY} --service-cidr {SERVICE_RANGE}"))?;
    let is_thorough = crate::setting("CLIENTS_SCALE", 1)? > 1;
    let coverage = if is_thorough { Coverage::Full } else { program.coverage };
    let mut scores = Scores::default();
    for case in program.style().cases(coverage) {
        scores.cases += 1;
        let mut run = recorder.run(&case.settings, &case.destination, CLIENTS)?;
        if run.went == Went::Error {
            println!("{}: {case} went nowhere", program.name);
        }
        let Some(request) = run.request.take() else { continue };
        let finding = agent
            .finding(|finding| finding["target"]["port"] == case.destination.port)
            .with_context(|| format!("no finding for {case}"))?;
        drop(run);

        let truth = recorder.truth(program.style(), &case)?;
        let misroute = Misroute { program, case: &case, truth };
        let known = serde_json::from_value(finding["diagnosis"].clone())?;
        scores.known.add(misroute.judge(&known, &mut recorder)?);
        let stranger = diagnose(&request, &case.settings.environment(), program.clients)?;
        scores.stranger.add(misroute.judge(&stranger, &mut recorder)?);
    }
    ensure!(scores.known.misroutes >= 4, "it hardly used the proxy:\n{}", recorder.output());
    agent.terminate()?;
    println!("{} in {:.1?}: {scores}", program.name, started.elapsed());
    Ok(scores)
}

/// A case that went to the proxy.
struct Misroute<'a> {
    program: &'a RealProgram,
    case: &'a Case,
    truth: Truth,
}

impl Misroute<'_> {
    /// Sets `diagnosis` against the truth, and tries its changes.
    fn judge(&self, diagnosis: &Diagnosis, recorder: &mut Recorder<'_>) -> Result<Score> {
        let Self { program, case, truth } = self;
        let said = serde_json::to_string(diagnosis)?;
        let failure = || format!("{}: {case}\n    {truth:?}\n    {said}", program.name);
        let mut score =
            Score { misroutes: 1, certain: diagnosis.certain.into(), ..Score::default() };

        let is_right = truth.causes.contains(&diagnosis.cause.into())
            && diagnosis.client.as_deref().is_none_or(|name| program.clients.contains(&name));
        if diagnosis.certain && !is_right {
            score.wrongly_certain.push(failure());
        }
        if !truth.a_list_can_help {
            return Ok(score);
        }
        score.fixable = 1;
        if diagnosis.fix.iter().any(|fix| fix.to_lowercase().contains("no list can help")) {
            score.wrongly_hopeless.push(failure());
        }
        let mut mended = case.settings.clone();
        for change in &diagnosis.changes {
            mended.set(&change.variable, &change.value);
        }
        if diagnosis.changes.is_empty()
            || recorder.route(&mended, &case.destination)? != Went::Direct
        {
            score.unfixed.push(failure());
        }
        Ok(score)
    }
}

impl Score {
    fn add(&mut self, other: Self) {
        self.misroutes += other.misroutes;
        self.certain += other.certain;
        self.fixable += other.fixable;
        self.wrongly_certain.extend(other.wrongly_certain);
        self.wrongly_hopeless.extend(other.wrongly_hopeless);
        self.unfixed.extend(other.unfixed);
    }

    fn print_failures(&self, role: &str) {
        let kinds = [
            ("certain and wrong", &self.wrongly_certain),
            ("falsely says that no list can help", &self.wrongly_hopeless),
            ("not fixed", &self.unfixed),
        ];
        for (kind, failures) in kinds {
            for failure in failures {
                println!("{role}, {kind}: {failure}");
            }
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(self.wrongly_certain.is_empty(), "a certain diagnosis is wrong");
        ensure!(self.wrongly_hopeless.is_empty(), "a fix falsely says that no list can help");
        ensure!(self.unfixed.len() * 100 <= self.fixable, "fewer than 99% of the fixes work");
        Ok(())
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} fixes work, {} of {} certain diagnoses are wrong, {} false \"no list can help\"",
            self.fixable - self.unfixed.len(),
            self.fixable,
            self.wrongly_certain.len(),
            self.certain,
            self.wrongly_hopeless.len()
        )
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cases, known, stranger } = self;
        writeln!(f, "{cases} cases, {} misrouted", known.misroutes)?;
        write!(f, "  known:    {known}\n  stranger: {stranger}")
    }
}
