package series

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A pattern is one --series.
type pattern struct {
	text    string
	re      *regexp.Regexp
	matched bool
}

// matching returns the filters that match any of the names.
func (in *input) matching(names []string) (found []*pattern) {
	for _, p := range in.filters {
		if slices.ContainsFunc(names, func(name string) bool { return p.re.MatchString(fold(name)) }) {
			p.matched, found = true, append(found, p)
		}
	}
	return found
}

// offer remembers a name, to suggest it if a pattern matches nothing.
func (r *Reader) offer(name string) {
	if name != "" && len(r.offered) < MaxSeries && len(r.patterns) > 0 && !slices.Contains(r.offered, name) {
		r.offered = append(r.offered, name)
	}
}

// wants reports whether --series chooses a series, by its metric or a label.
func (in *input) wants(metric string, labels map[string]string) bool {
	names := []string{metric}
	for name, value := range labels {
		names = append(names, value, name+"="+value)
	}
	in.offer(cmp.Or(identityOf(labels), metric))
	return len(in.filters) == 0 || in.matching(names) != nil
}

// identityLabels say whose series it is, best first. Each may also end in "name".
var identityLabels = strings.Fields("pod kubernetespod k8spod series container name process proc command comm cmd program " +
	"host service app deployment job " + addressLabels + " node namespace cluster version")

// addressLabels tell processes apart, but mean little to a person.
const addressLabels = "instance pid processid"

func identityRank(label string) int {
	return slices.Index(identityLabels, cmp.Or(strings.TrimSuffix(squash(label), "name"), squash(label)))
}

func isIdentity(label string) bool { return identityRank(label) >= 0 }

// byIdentity orders labels by how well they name a series, with the others last.
func byIdentity(a, b string) int {
	return cmp.Or(cmp.Compare(uint(identityRank(a)), uint(identityRank(b))), cmp.Compare(a, b))
}

// identityOf returns the value of the label that best names a series, if it has one.
func identityOf(labels map[string]string) string {
	for _, name := range slices.SortedFunc(maps.Keys(labels), byIdentity) {
		if isIdentity(name) && labels[name] != "" {
			return labels[name]
		}
	}
	return ""
}

// longName is the length from which a name pushes the verdict off a terminal's line.
const longName = 60

// nameWithin names the series of one input by as few labels as tell them apart.
func nameWithin(drafts []*draft) {
	nameBy(drafts, false)
	for _, d := range drafts {
		if inner := labelsIn(d.metric); len(inner) > 0 {
			maps.Copy(inner, d.Labels)
			d.Labels = inner
		}
	}
	if slices.ContainsFunc(drafts, func(d *draft) bool { return len(d.Name) > longName }) {
		nameBy(drafts, true)
	}
}

// hash matches a container's id or a UUID. Its first characters tell it from others, as in docker ps.
var hash = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{20,}|([0-9a-f]{8})(?:[-_][0-9a-f]{4}){4}[0-9a-f]{8}`)

// nameBy adds each label that tells some series apart to the names of all. If
// brief, it adds the label only to those, and shortens hashes.
func nameBy(drafts []*draft, brief bool) {
	labels := map[string]string{}
	for _, d := range drafts {
		maps.Copy(labels, d.Labels)
		d.Name = ""
	}
	extend := func(join string, part func(*draft) string) {
		differs := differing(drafts, part)
		for _, d := range drafts {
			switch p := part(d); {
			case p == "" || len(differs) == 0:
			case d.Name == "":
				d.Name = p
			case differs[fold(d.Name)] || !brief:
				d.Name += join + p
			}
		}
	}
	for _, label := range slices.SortedFunc(maps.Keys(labels), byIdentity) {
		extend("/", func(d *draft) string {
			if address := d.Labels[label]; d.Name == "" && address != "" && is(label, addressLabels) && identityOf(d.Labels) != address {
				return identityOf(d.Labels) + "/" + address
			}
			return d.Labels[label]
		})
	}
	metric := func(d *draft) string { return d.metric }
	if brief {
		metric = func(d *draft) string { return selectors.ReplaceAllString(d.metric, "") }
	}
	extend(" ", metric)
	for _, d := range drafts {
		if d.column && !is(d.metric, genericColumns) && (!brief || identityOf(d.Labels) == "") {
			d.Name = cmp.Or(d.Name, metric(d))
		}
		if d.Name = cmp.Or(d.Name, identityOf(d.Labels), d.hint.name, "series"); brief {
			d.Name = hash.ReplaceAllString(d.Name, "$1$2")
		}
	}
}

// differing returns the folded names whose series differ in some part.
func differing(drafts []*draft, part func(*draft) string) map[string]bool {
	first, differs := map[string]string{}, map[string]bool{}
	for _, d := range drafts {
		if p, ok := first[fold(d.Name)]; !ok {
			first[fold(d.Name)] = part(d)
		} else if p != part(d) {
			differs[fold(d.Name)] = true
		}
	}
	return differs
}

// nameApart makes names unique across inputs.
func nameApart(drafts []*draft) {
	for _, prefix := range []func(*draft) string{
		func(d *draft) string { return identityOf(d.Labels) },
		func(d *draft) string { return filepath.Base(d.source) },
		func(d *draft) string { return filepath.Dir(d.source) },
	} {
		differs := differing(drafts, prefix)
		for _, d := range drafts {
			if differs[fold(d.Name)] {
				d.Name = strings.TrimSpace(prefix(d) + " " + d.Name)
			}
		}
	}
	taken := map[string]int{}
	for _, d := range drafts {
		for base := d.Name; taken[d.Name] > 0; {
			taken[base]++
			d.Name = fmt.Sprintf("%s #%d", base, taken[base])
		}
		taken[d.Name] = 1
	}
}

var labelPair = regexp.MustCompile(`([\w.]+)="([^"]*)"`)

// labelsIn reads the labels of a column named like metric{pod="a", version="2"}.
func labelsIn(name string) map[string]string {
	labels := map[string]string{}
	_, rest, _ := strings.Cut(name, "{")
	for _, pair := range labelPair.FindAllStringSubmatch(rest, -1) {
		labels[pair[1]] = pair[2]
	}
	return labels
}
