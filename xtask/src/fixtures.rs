//! `cargo xtask fixtures`: writes the current format's directory in `tests/fixtures`, and tests all of them.

use anyhow::Result;

use crate::{Project, WORKSPACE_ARGS};

pub(crate) fn run(project: &Project) -> Result<()> {
    let test = || project.cargo().arg("test").args(WORKSPACE_ARGS).args(["--test", "suite", "--", "fixtures::"]);
    test().arg("--ignored").run()?;
    Ok(test().run()?)
}
