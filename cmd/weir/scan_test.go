package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// The EICAR test file, in halves so that scanners leave this source alone.
var eicar = strings.Join([]string{`X5O!P%@AP[4\PZX54(P^)7CC)7}$EICAR-STAN`, `DARD-ANTIVIRUS-TEST-FILE!$H+H*`}, "")

func TestScanExitsAsClamscanDoes(t *testing.T) {
	clean := saveFile(t, "clean\x1b.txt", []byte("nothing here"))
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{filepath.Dir(clean)}, 0, `clean\x1b.txt: OK`},
		{[]string{"--text", "a table for O'Brien, please"}, 0, "text: OK"},
		{[]string{"--text", injection}, 1, "SQL injection in HTTP request FOUND"},
		{[]string{clean, "-", "absent"}, 1, "Scanned 3: 1 clean, 1 found, 1 error."},
		{[]string{clean, "absent"}, 2, "absent: no such file or directory ERROR"},
	} {
		if result := runWeir(t, strings.NewReader(eicar), append([]string{"scan"}, c.args...)...); result.status != c.status || !strings.Contains(result.stdout, c.says) {
			t.Errorf("%q: %+v", c.args, result)
		}
	}
}

func TestScanAsJSON(t *testing.T) {
	var result event
	if err := json.Unmarshal([]byte(runWeir(t, strings.NewReader(eicar), "scan", "--json", "-").stdout), &result); err != nil {
		t.Fatal(err)
	}
	if result.at("verdict") != "found" || result.at("size") != 68.0 || result.at("alerts.findings.hash") != result.at("sha256") {
		t.Error(result)
	}
}
