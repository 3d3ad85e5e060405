package summary

// Meaning says in words what a name in health.json counts, and whether all of that was still inspected.
func Meaning(name string) (text string, inspected bool) {
	m := explain(name)
	return m.text, m.inspected
}
