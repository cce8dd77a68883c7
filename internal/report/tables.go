package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/leakguard/go-leakguard/internal/evidence"
	"github.com/leakguard/go-leakguard/internal/human"
	"github.com/leakguard/go-leakguard/internal/model"
)

// maxDescriptorGroups is as many as anyone reads. The bundle has them all.
const maxDescriptorGroups = 10

// A table is a part of a bundle.
type table struct {
	Title string
	Rows  []figure
	Note  string
}

func bundleTables(b *evidence.Contents, status model.Status) []table {
	var sites, descriptors, limits, build, skipped []figure
	var elsewhere, limitsNote string
	if b.Record != nil {
		var placed []evidence.Site
		placed, elsewhere = b.Record.PlacedSites()
		for _, s := range placed {
			sites = append(sites, figure{s.Function, human.Bytes(s.Bytes), place(s.File, s.Line)})
		}
	}
	for _, c := range b.Descriptors[:min(len(b.Descriptors), maxDescriptorGroups)] {
		descriptors = append(descriptors, figure{Label: c.Group, Value: amount(float64(c.N), model.Count)})
	}
	for _, name := range slices.Sorted(maps.Keys(b.Limits)) {
		f := status.Finding(model.Resource(strings.TrimPrefix(name, "budget:")))
		if name == "GOMEMLIMIT" {
			f.Unit = model.Bytes
		}
		limitsNote += limitNote(f, status.Findings)
		limits = append(limits, figure{Label: name, Value: amount(b.Limits[name], f.Unit)})
	}
	for _, row := range [][2]string{
		{"Program", b.Build.Path}, {"Version", b.Build.Version}, {"Revision", b.Build.Settings["vcs.revision"]}, {"Go", b.Build.GoVersion},
	} {
		if row[1] != "" {
			build = append(build, figure{Label: row[0], Value: row[1]})
		}
	}
	for _, s := range b.Manifest.Skipped {
		skipped = append(skipped, figure{Label: s})
	}
	return slices.DeleteFunc([]table{
		{"Largest allocation sites", sites, elsewhere}, {"Open descriptors", descriptors, ""}, {"Limits and settings", limits, limitsNote},
		{"Build", build, ""}, {"Left out of the bundle", skipped, ""},
	}, func(t table) bool { return len(t.Rows) == 0 && t.Note == "" })
}
