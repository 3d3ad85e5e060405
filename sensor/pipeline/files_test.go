package pipeline_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/reassembly/synth"
	"weir/sensor/config"
)

func downloads(t *testing.T, files ...string) string {
	t.Helper()
	var turns []string
	for _, file := range files {
		turns = append(turns, "GET /file HTTP/1.1\r\n\r\n", sized("HTTP/1.1 200 OK", file))
	}
	return saveCapture(t, synth.NewConn(1).Exchange(turns...), 0)
}

func TestLargeFileReachesADetectorWhole(t *testing.T) {
	s, program := newSensor(t), "MZ"+strings.Repeat("x", 6<<20)+marker
	s.replay(downloads(t, program))
	alerts := s.content("alert")
	if len(alerts) != 1 || !strings.Contains(alerts[0], fmt.Sprintf(`"sha256":"%x"`, sha256.Sum256([]byte(program)))) || !strings.Contains(alerts[0], `"direction":"to_client"`) {
		t.Errorf("%q", alerts)
	}
	if left, _ := os.ReadDir(s.config.LogDir); len(left) != 2 {
		t.Errorf("more than the two logs is left: %v", left)
	}
}

func TestFileStore(t *testing.T) {
	s, large := newSensor(t, blockList(t)), strings.Repeat("large", 1<<19)
	path := downloads(t, listedFile, large, listedFile)
	for mode, stored := range map[string]map[string]bool{
		config.StoreNone:   {listedFile: false, large: false},
		config.StoreAlerts: {listedFile: true, large: false},
		config.StoreAll:    {listedFile: true, large: true},
	} {
		s.config.Files.Store = mode
		s.replay(path)
		for content, want := range stored {
			name := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
			path := filepath.Join(s.config.LogDir, "filestore", name[:2], name)
			kept, _ := os.ReadFile(path)
			if (string(kept) == content) != want || !strings.Contains(string(s.log("eve.json")), fmt.Sprintf(`%s","stored":%v`, name, want)) {
				t.Errorf("%s: a file of %d bytes has %d stored", mode, len(content), len(kept))
			}
			if info, err := os.Stat(path); err == nil && info.Mode()&0o117 != 0 {
				t.Errorf("%s: mode %v", mode, info.Mode())
			}
		}
	}
}

func TestIncompleteFileSaysWhy(t *testing.T) {
	s := newSensor(t)
	frames := synth.NewConn(1).Exchange("GET /file HTTP/1.1\r\n\r\n", sized("HTTP/1.1 200 OK", strings.Repeat("x", 9000)))
	s.replay(saveCapture(t, append(frames[:5], frames[6:]...), 0))
	if files := s.content("fileinfo"); len(files) != 1 || !strings.Contains(files[0], `"gaps":true`) || !strings.Contains(files[0], `"state":"TRUNCATED"`) {
		t.Errorf("%q", files)
	}
	if health := string(s.log("health.json")); !strings.Contains(health, `"name":"file.gap","tx_id":0,"filename":"/file"`) {
		t.Error(health)
	}
}
