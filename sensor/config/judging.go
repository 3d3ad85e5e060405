package config

// Judging returns the defaults with those of c's settings that decide a verdict. A run by hand beside
// the service then finds what the service would, and keeps out of its logs, its state and its fleet.
func (c *Config) Judging() *Config {
	own := Default()
	own.HomeNet, own.Hashes, own.Rules, own.Detectors, own.Suppressions = c.HomeNet, c.Hashes, c.Rules, c.Detectors, c.Suppressions
	own.Detectors.Behaviour.State = ""
	return own
}
