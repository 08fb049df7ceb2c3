pub fn run(_: &crate::settings::Settings) -> anyhow::Result<()> {
    Ok(())
}
