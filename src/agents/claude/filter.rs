//! Has the client pass the output of every command through a program.

use anyhow::Result;

pub fn install(_command: &[String]) -> Result<()> {
    anyhow::bail!("the client has named no file for it")
}
