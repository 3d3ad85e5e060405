package main

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
)

// hashOfCount returns the hash of the file that the recordings fetch: the numbers up to last.
func hashOfCount(last int) string {
	sum := sha256.New()
	for n := 1; n <= last; n++ {
		fmt.Fprintln(sum, n)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// replayWithoutModels returns the log folder and the summary.
func replayWithoutModels(t *testing.T, args ...string) (logs string, result outcome) {
	t.Helper()
	logs = t.TempDir()
	settings := saveFile(t, "weir.yaml", []byte("detectors: {payload: {enabled: false}}"))
	if result = runWeir(t, nil, append([]string{"replay", "-c", settings, "-l", logs}, args...)...); result.status != 0 {
		t.Fatalf("%+v", result)
	}
	return logs, result
}

// pathsServing returns the paths that gave a whole file with some hash.
func pathsServing(t *testing.T, logs, hash string) (paths []string) {
	t.Helper()
	for _, e := range eventsIn(t, logs, "fileinfo") {
		if e.at("fileinfo.sha256") == hash && e.at("fileinfo.state") == "CLOSED" {
			paths = append(paths, fmt.Sprint(e.at("http.url")))
		}
	}
	return paths
}

func TestRecordedTunnelsGiveTheirFiles(t *testing.T) {
	logs, _ := replayWithoutModels(t, "testdata/tunnel/tunnels.pcap", "--workers", "3")
	want := []string{"/vxlan", "/gtp", "/ip-in-ip", "/gre", "/gre-mpls", "/erspan2", "/erspan3", "/geneve-vlan", "/geneve-qinq"}
	if got := pathsServing(t, logs, hashOfCount(250)); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	for _, e := range eventsIn(t, logs, "http") {
		if e.at("tunnel.src_ip") != "192.0.2.1" || e.at("tunnel.depth") != 1.0 || e.at("src_ip") == "192.0.2.1" {
			t.Errorf("wrong addresses in %v", e)
		}
	}
}
