//! `wmsweep init`. The examples are part of the program, so an installed one needs no checkout.

use std::io::Write;
use std::path::{Path, PathBuf, absolute};

use anyhow::Result;
use include_dir::{Dir, include_dir};
use wmsweep_kernels::BUILT_IN_PLANTS;

use wmsweep_core::error::bad_input;
use wmsweep_core::store::files::{self, Draft};
use wmsweep_core::words::{counted, program_path, quoted};

static GRIDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/grids");
const SCRIPT: (&str, &[u8]) = ("slurm/sweep.sh", include_bytes!("../../../slurm/sweep.sh"));

#[derive(clap::Args)]
pub struct Args {
    /// Where grids/, plants/ and slurm/ go. Files that are there already are left as they are
    dir: PathBuf,
}

/// Adds the path and the content of every file below `folder`.
fn gather(folder: &'static Dir, examples: &mut Vec<(PathBuf, &'static [u8])>) {
    examples.extend(folder.files().map(|file| (Path::new("grids").join(file.path()), file.contents())));
    folder.dirs().for_each(|inner| gather(inner, examples));
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut examples = vec![(SCRIPT.0.into(), SCRIPT.1)];
        gather(&GRIDS, &mut examples);
        examples.extend(BUILT_IN_PLANTS.map(|(name, text)| (format!("plants/{name}.toml").into(), text.as_bytes())));
        let mut written = 0;
        let mut text = Vec::new();
        for (name, content) in &examples {
            let path = self.dir.join(name);
            let mode = if name == Path::new(SCRIPT.0) { 0o777 } else { 0o666 };
            let write = || Draft::with_mode(&path, mode)?.holding(content)?.publish();
            if path.symlink_metadata().is_err() && write().map_err(bad_input)? {
                written += 1;
            } else if files::read(&path).ok().flatten().as_deref() != Some(content) {
                writeln!(text, "kept your {}; delete it and run this again to get the example", path.display())?;
            }
        }
        writeln!(text, "wrote {} in {}", counted(written, "file"), self.dir.display())?;

        let program = quoted(program_path()?);
        writeln!(text, "\nNext:\n  cd {}", quoted(absolute(&self.dir)?))?;
        writeln!(text, "  {program} run grids/quickstart.toml    # about a minute of one core")?;
        writeln!(text, "  {program} plan grids/sweep.toml        # a cluster's job, and its sbatch line")?;
        Ok(std::io::stdout().write_all(&text)?)
    }
}
