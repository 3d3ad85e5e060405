package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAPageHoldsAllOfCobrasHelp(t *testing.T) {
	root := &cobra.Command{Use: "weir FILE", Long: "First.\n\n.hdb and C:\\new", Example: "  weir --text 'a b'", Run: func(*cobra.Command, []string) {}}
	root.Flags().StringP("log-dir", "l", "", "write in this `folder`")
	root.AddCommand(&cobra.Command{Use: "scan", Short: "Judge files", Run: root.Run}, &cobra.Command{Use: "detector", Hidden: true, Run: root.Run})
	var help strings.Builder
	root.SetOut(&help)
	root.SetArgs([]string{"--help"})
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	page, children := render(command{[]string{"weir"}, "a sensor"}, help.String())
	if len(children) != 1 || children[0].name() != "weir-scan" || children[0].summary != "Judge files" {
		t.Errorf("the subcommands are %v", children)
	}
	for _, want := range []string{
		".SH NAME\nweir \\- a sensor\n", ".SH SYNOPSIS\nweir FILE [flags]\n", "First\\&.\n.PP\n\\&.hdb and C:\\enew\n",
		".BR weir\\-scan (1)\nJudge files\n", "\\fB\\-l, \\-\\-log\\-dir folder\\fR\nwrite in this folder\n", `weir \-\-text \(aqa b\(aq`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}
