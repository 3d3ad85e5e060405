package pdf

import (
	"crypto/sha256"
	"fmt"

	"weir/detectors/archive"
)

// Row is all that is known of one file, as `weir features pdf` writes it.
type Row struct {
	Path     string             `json:"path"`
	SHA256   string             `json:"sha256"`
	Version  string             `json:"version"`
	Features map[string]float64 `json:"features"`
	// Discounted names the features that a model is shown as 0, and so must be trained on as 0.
	Discounted []string         `json:"discounted,omitempty"`
	Score      float64          `json:"score"`
	Alerts     bool             `json:"alerts"`
	Findings   []Finding        `json:"findings,omitempty"`
	Skipped    []archive.Reason `json:"skipped,omitempty"`
}

// Describe reads and judges a file.
func (m *Model) Describe(path string, data []byte) Row {
	d := Read(data)
	row := Row{Path: path, SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Version: FeatureVersion, Features: map[string]float64{}}
	row.Score, row.Findings = m.Judge(d).Score, d.Findings()
	row.Alerts = row.Score >= m.Threshold
	for _, finding := range row.Findings {
		row.Alerts = row.Alerts || finding.Alerts
	}
	discounted := d.discounted()
	for i, value := range d.Features() {
		name := Columns()[i]
		if row.Features[name] = value; value > 0 && discounted(name) {
			row.Discounted = append(row.Discounted, name)
		}
	}
	row.Skipped = d.Skipped()
	return row
}
