package study

import (
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"weir/sensor/usage"
)

const cleanTable = "time,cpu,memory,label\n2024-01-01 10:00,1.5,1200,0\n2024-01-01 10:01,2.25,980,1\n2024-01-01 10:02,0.125,1300,\n"

func TestATableIsTheSameHoweverItWasSaved(t *testing.T) {
	want := []Row{{"", Normal, []float64{1.5, 1200}}, {"", Anomalous, []float64{2.25, 980}}, {"", Unlabelled, []float64{0.125, 1300}}}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanTable, ",", "\t"))
	for name, text := range map[string]string{
		"clean":            cleanTable,
		"Windows":          "\ufeff" + strings.ReplaceAll(cleanTable, "\n", "\r\n"),
		"old Mac":          strings.ReplaceAll(cleanTable, "\n", "\r"),
		"UTF-16":           wide,
		"German":           strings.NewReplacer(",", ";", ".", ",", "1200", "1.200").Replace(cleanTable),
		"formatted":        strings.NewReplacer("1200", `"1,200"`, "1.5", "1.5%", "1300", "1 300").Replace(cleanTable),
		"title and gaps":   "Usage of May,,,\n\n" + strings.Replace(cleanTable, "\n", "\n,,,\n", 2) + "Total,3.875,3480,\n",
		"row numbers":      "Nr,CPU,Memory,Label\n7,1.5,1200,no\n8,2.25,980,yes\n9,0.125,1300,NA\n",
		"aligned":          "cpu    memory  label\n1.5    1200    0\n2.25    980    1\n0.125  1300    -\n",
		"as Seraphimdroid": "Record,Starting date and time:,2019-07-07-14-19-50,Read interval (ms):,1000,MemTotal (kB),1550548\ncpu,,memory,label\n1.5,,1200,0\n2.25,,980,1\n0.125,,1300\n",
	} {
		if table, _, err := Read(strings.NewReader(text)); err != nil || !reflect.DeepEqual(table.Rows, want) || !strings.EqualFold(fmt.Sprint(table.Measures), "[cpu memory]") {
			t.Errorf("%s: %+v, %v", name, table, err)
		}
	}
}

func TestATableNeedsNoHeaderAndMayHaveGaps(t *testing.T) {
	for _, header := range []string{"", "0,1,2\n"} {
		table, _, err := Read(strings.NewReader(header + "5,,9\n4,7,8\nNaN,3,1\n2,2,2\n"))
		if err != nil {
			t.Fatal(err)
		}
		if rows, _ := table.values(""); fmt.Sprint(rows) != "[[5 7 9] [4 7 8] [4 3 1] [2 2 2]]" || table.Filled != 2 {
			t.Errorf("%+v", table)
		}
	}
}

func TestAGapIsFilledFromItsOwnHost(t *testing.T) {
	table, _, err := Read(strings.NewReader("host,cpu,memory\na,90,1\nb,,7\na,80,3\nb,2,5\na,70,2\nb,,9\n"))
	if err != nil {
		t.Fatal(err)
	}
	if rows, _ := table.values("b"); fmt.Sprint(rows) != "[[2 7] [2 5] [2 9]]" {
		t.Errorf("%v", rows)
	}
}

func TestAFileThatCannotBeReadNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		" \n":                                 "empty",
		"PK\x03\x04\x00":                      "not text",
		"name\nanna\nben\n":                   "no column of numbers",
		"a,b\n1,2\n5,3\n3,x\n9,4\n4,1\n1,1":   `line 4: "x" in "b"`,
		"a,b\n1,2\n5,3\n3,inf\n9,4\n4,1\n1,1": `line 4: "inf"`,
		"a,b\n#DIV/0!,2\n5,3\n3,1\n9,4\n4,1":  `line 2: "#DIV/0!" in "a"`,
		"a,b\n1,2\n5,x\n3,1\n9,4\n4,1\n1,1":   `line 3: "x" in "b"`,
		"t,a\n5,1\n4,7\n3,2\n2,9\n":           "oldest first",
		"cpu\n1,5\n2,25\n3,1\n":               "decimal comma",
		`{"event_type":"alert"}`:              "no flows",
		"{\n\"a\": 1\n}\n":                    "line 1",
		"#fields\tts\tid.orig_h\tid.resp_h\tquery\n1\t10.0.0.1\t10.0.0.2\ta\n": "not a conn.log",
	} {
		if _, _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

var flowLogs = map[string]string{
	"Zeek": "#separator \\x09\n#path\tconn\n#fields\tts\tid.orig_h\tid.resp_h\tid.resp_p\tproto\tduration\tconn_state\torig_pkts\torig_ip_bytes\tresp_pkts\tresp_ip_bytes\n" +
		"#types\ttime\n1700000001.000000\t10.0.0.1\t192.0.2.1\t23\ttcp\t-\tREJ\t1\t60\t1\t40\n1700000000.500000\t10.0.0.1\t192.0.2.1\t443\ttcp\t600\tSF\t10\t1000\t20\t9000\n#close\t2023\n",
	"Zeek as a table": "Ts,Id.Orig H,resp_h,resp_p,proto,duration,conn_state,orig_pkts,orig_ip_bytes,resp_pkts,resp_ip_bytes\n" +
		"1700000001,10.0.0.1,192.0.2.1,23,tcp,,REJ,1,60,1,40\n1700000000.5,10.0.0.1,192.0.2.1,443,tcp,600,SF,10,1000,20,9000\n",
	"Zeek's JSON": `{"ts":1700000001.0,"id.orig_h":"10.0.0.1","id.resp_h":"192.0.2.1","id.resp_p":23,"proto":"tcp","conn_state":"REJ","orig_pkts":1,"orig_ip_bytes":60,"resp_pkts":1,"resp_ip_bytes":40}
{"ts":"2023-11-14T22:13:20.500000Z","id.orig_h":"10.0.0.1","id.resp_h":"192.0.2.1","id.resp_p":443,"proto":"tcp","duration":600,"conn_state":"SF","orig_pkts":10,"orig_ip_bytes":1000,"resp_pkts":20,"resp_ip_bytes":9000}`,
	"EVE": `{"event_type":"flow","src_ip":"10.0.0.1","dest_ip":"192.0.2.1","dest_port":23,"proto":"TCP","flow":{"pkts_toserver":1,"pkts_toclient":1,"bytes_toserver":60,"bytes_toclient":40,"start":"2023-11-14T23:13:21.000000+0100","end":"2023-11-14T23:13:21.000000+0100"},"tcp":{"tcp_flags_ts":"02","tcp_flags_tc":"14"}}

{"event_type":"alert","flow":{"pkts_toserver":1}}
{"event_type":"flow","src_ip":"10.0.0.1","dest_ip":"192.0.2.1","dest_port":443,"proto":"TCP","flow":{"pkts_toserver":10,"pkts_toclient":20,"bytes_toserver":1000,"bytes_toclient":9000,"start":"2023-11-14T22:13:20.500000+0000","end":"2023-11-14T22:23:20.500000+0000"},"tcp":{"tcp_flags_ts":"1b","tcp_flags_tc":"1b"}}`,
}

func TestEveryKindOfFlowLogGivesTheSameFlows(t *testing.T) {
	ends := [2]netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("192.0.2.1")}
	want := []*loggedFlow{
		{usage.Record{Ends: ends, Bytes: [2]uint64{1000, 9000}, Packets: [2]uint64{10, 20}, Start: 1700000000.5e9, Port: 443, Protocol: 6, Opened: true}, 10 * time.Minute, Unlabelled},
		{usage.Record{Ends: ends, Bytes: [2]uint64{60, 40}, Packets: [2]uint64{1, 1}, Start: 1700000001e9, Port: 23, Protocol: 6, Opened: true, Failed: true}, 0, Unlabelled},
	}
	for name, text := range flowLogs {
		// A log that is being written ends in half a line.
		if _, log, err := Read(strings.NewReader(text + "\n{\"ts\":17")); err != nil || !reflect.DeepEqual(log.flows, want) || log.unread != 1 {
			t.Errorf("%s: %+v, %v", name, log, err)
		}
	}
	start := want[0].Start
	if first, second := want[0].between(start-1, start+60e9), want[0].between(start+60e9, start+1e12); first.Bytes != [2]uint64{100, 900} || !first.Opened || second.Bytes != [2]uint64{900, 8100} || second.Opened {
		t.Errorf("%+v, %+v", first, second)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(cleanTable)
	for _, text := range flowLogs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if table, log, err := Read(strings.NewReader(text)); err == nil && log == nil && len(table.Rows[0].Values) != len(table.Measures) {
			t.Errorf("%+v", table)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, text := range map[string]string{"table": cleanTable, "Zeek": flowLogs["Zeek"], "EVE": flowLogs["EVE"] + "\n"} {
		b.Run(name, func(b *testing.B) {
			input := strings.NewReader(strings.Repeat(text, 5000))
			for b.SetBytes(input.Size()); b.Loop(); _, _ = input.Seek(0, io.SeekStart) {
				if _, _, err := Read(input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
