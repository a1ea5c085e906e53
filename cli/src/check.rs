//! `check`.

use std::{io, path::Path};

use anyhow::{Result, ensure};
use stowline::{CheckPlan, CheckResult, Conclusion, Stowline, Submission};

use crate::{
    ExitStatus,
    args::CheckArgs,
    input,
    output::{self, Printer, escape_control_characters},
};

pub(crate) async fn check(stowline: &Stowline, args: CheckArgs, printer: &Printer<'_>) -> Result<ExitStatus> {
    let mut report = match args.kind.as_ref().zip(args.valid.as_ref()) {
        Some((kind, valid)) => {
            check_uploads(stowline, Submission::new(kind, input::read_text(Some(valid))?), &args).await?
        }
        None => Vec::new(),
    };
    report.extend(stowline.check_catalogs(args.operator.as_deref()).await?);
    ensure!(!report.is_empty(), "the config has no catalogs, so give --kind and a payload that the backend accepts");
    if printer.json {
        output::print_json_lines(&report)?;
    } else {
        for result in &report {
            let label = match result.conclusion {
                Conclusion::Kept => "ok",
                Conclusion::Broken => "FAILED",
                Conclusion::Unproven => "UNPROVEN",
            };
            output::print_line(format_args!(
                "{label:9}{}\n{:9}{}",
                result.clause,
                "",
                escape_control_characters(&result.explanation)
            ))?;
        }
    }
    Ok(if report.iter().any(|result| result.conclusion == Conclusion::Broken) {
        ExitStatus::Failure
    } else {
        ExitStatus::Success
    })
}

async fn check_uploads(stowline: &Stowline, valid: Submission, args: &CheckArgs) -> Result<Vec<CheckResult>> {
    let read_optional = |file: Option<&Path>| file.map(|file| input::read_text(Some(file))).transpose();
    let plan = CheckPlan {
        valid: Submission { operator: args.operator.clone(), ..valid },
        other_payload: read_optional(args.other.as_deref())?,
        invalid_payload: read_optional(args.invalid.as_deref())?,
        count_path: args.count_path.clone(),
    };
    eprintln!(
        "This writes up to seven test documents of kind {} to {}. They take effect there, so use a test backend.",
        escape_control_characters(&plan.valid.kind),
        stowline.config().backend_url()
    );
    if !args.yes {
        eprint!("Go on? [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "nothing was sent; answer y, or pass --yes"
        );
    }
    Ok(stowline.check(plan).await?)
}
