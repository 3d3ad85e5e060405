package judge

// Reseat lets others answer in the detectors' places. seat keeps their order and what each wants,
// and may add reviewers at the end. It must be called before the first Docket is judged.
func (p *Panel) Reseat(seat func([]Detector) []Detector) { p.detectors = seat(p.detectors) }
