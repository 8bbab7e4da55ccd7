package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
	"agentflow/policies"
)

const mavenCentral = "https://repo.maven.apache.org/maven2"

// A mavenMirror is the server that the operator uses in place of Maven Central. Its id is "" if there is none.
type mavenMirror struct{ id, url string }

// maven sets up Maven. poms are the project's pom.xml files.
func (o Options) maven(s *Setup, poms []string) (buildTool, error) {
	wrapper, err := o.addWrapper(s, javaWrapper{
		script: "mvnw", properties: ".mvn/wrapper/maven-wrapper.properties", tool: "mvn", home: cmp.Or(os.Getenv("MAVEN_USER_HOME"), inHome(".m2")),
	})
	if err != nil {
		return buildTool{}, err
	}
	repository, mirror := o.host().mavenSettings()
	sources := []string{"central"}
	if o.Downloads {
		if mirror.url, err = s.allow(cmp.Or(mirror.url, mavenCentral)); err != nil {
			return buildTool{}, hostsUnknown("java", err, "correct the mirror in ~/.m2/settings.xml")
		}
	} else if mirror.url = mavenCentral; mirror.id != "" && repository != "" {
		// A mirror may serve private packages too, and nothing tells them from the public ones.
		sources, s.Requests = append(sources, mirror.id), append(s.Requests, policies.Request{Kind: "read", Value: repository})
	}
	config := fmt.Sprintf("<settings>\n<localRepository>${env.MAVEN_USER_HOME}/repository</localRepository>\n<offline>%t</offline>\n", !o.Downloads)
	if mirror.id != "" {
		config += fmt.Sprintf("<mirrors><mirror><id>%s</id><url>%s</url><mirrorOf>*</mirrorOf></mirror></mirrors>\n", html.EscapeString(mirror.id), html.EscapeString(mirror.url))
	}
	s.Home = map[string]string{".m2/settings.xml": config + "</settings>\n"}
	var groups []string
	for _, pom := range poms {
		// The project's own group, or its parent's, comes before those of its dependencies.
		found := xmlElements(projectText(o.Workspace, pom), "groupId")
		for _, group := range found[:min(2, len(found))] {
			groups = append(groups, strings.ReplaceAll(group, ".", "/"))
		}
	}
	return buildTool{
		// Maven keeps what `mvn install` builds in its home, so each copy of the project has one.
		home: func(d Dirs) string { return "maven/" + d.copyName() + "-" + filepath.Base(cmp.Or(d.Packages, "none")) },
		env:  func(_ Dirs, home string) []string { return []string{"MAVEN_USER_HOME=" + home} },
		layout: func(d Dirs) homeLayout {
			l := homeLayout{wrapper.files, maps.Clone(wrapper.links)}
			if d.Packages != "" {
				linkRepository(l.links, d.Packages+"/maven", ".", groups)
			}
			return l
		},
		downloads: sync.OnceValue(func() []download {
			if repository == "" {
				return nil
			}
			return o.mavenArtifacts(repository, ".", sources)
		}),
	}, nil
}

// mavenSettings returns the real path of the operator's local repository, or "", and their mirror.
func (h host) mavenSettings() (repository string, mirror mavenMirror) {
	config := h.userText(inHome(".m2/settings.xml"))
	first := func(xml, name string) string { return append(xmlElements(xml, name), "")[0] }
	for _, m := range xmlElements(config, "mirror") {
		of := strings.Split(strings.ReplaceAll(first(m, "mirrorOf"), " ", ""), ",")
		covers := slices.Contains(of, "central") || (slices.Contains(of, "*") || slices.Contains(of, "external:*")) && !slices.Contains(of, "!central")
		if covers && mirror.id == "" {
			mirror = mavenMirror{first(m, "id"), html.UnescapeString(first(m, "url"))}
		}
	}
	// Artifactory's settings replace Central by giving their own server its id.
	for _, r := range slices.Concat(xmlElements(config, "repository"), xmlElements(config, "pluginRepository")) {
		if address := html.UnescapeString(first(r, "url")); mirror.id == "" && first(r, "id") == "central" && !slices.Contains(publicRepositories, strings.TrimSuffix(address, "/")) {
			mirror = mavenMirror{"central", address}
		}
	}
	dir := strings.NewReplacer("${user.home}", inHome("."), "${env.HOME}", inHome(".")).Replace(html.UnescapeString(first(config, "localRepository")))
	if shown := h.shown(cmp.Or(dir, inHome(".m2/repository"))); len(shown) > 0 {
		repository, _, _ = fsutil.Resolve(shown[0]) // shown has resolved it.
	}
	return repository, mirror
}

var xmlComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)<!--.*?-->`) })

// xmlElements returns the content of each element with this name, at any depth.
func xmlElements(xml, name string) (contents []string) {
	for _, rest := range strings.Split(xmlComment().ReplaceAllString(xml, ""), "<"+name+">")[1:] {
		if content, _, closed := strings.Cut(rest, "</"+name+">"); closed {
			contents = append(contents, strings.TrimSpace(content))
		}
	}
	return contents
}

// mavenArtifacts returns the files in and beneath the folder rel of a local repository that came from
// one of the sources, or that a read path shows. Maven has no lock file, so the origin is the only proof.
//
// The notes about origins are not copied. Maven would refuse a file from a server that only the
// operator's settings name.
func (o Options) mavenArtifacts(repository, rel string, sources []string) (all []download) {
	dir := filepath.Join(repository, rel)
	list, granted := listing(dir), fsutil.WithinAny(o.Reads, dir)
	var names []string
	var origins string
	if slices.ContainsFunc(list, func(d os.DirEntry) bool { return d.Name() == "_remote.repositories" }) {
		origins = "\n" + text(dir+"/_remote.repositories")
	}
	for _, d := range list {
		name := d.Name()
		fromSource := slices.ContainsFunc(sources, func(id string) bool {
			// A file that `mvn install` has replaced has an origin with no name.
			return name == "maven-metadata-"+id+".xml" || strings.Contains(origins, "\n"+name+">"+id+"=") && !strings.Contains(origins, "\n"+name+">=")
		})
		isNote := matchesAny([]string{"_remote.repositories", "*.lastUpdated", "resolver-status.properties"}, name)
		if d.IsDir() {
			all = append(all, o.mavenArtifacts(repository, path.Join(rel, name), sources)...)
		} else if fromSource || granted && !isNote {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return all
	}
	slices.Sort(names)
	claim := append([]string{rel}, names...)
	for _, name := range names {
		// A release never changes. These files do.
		if info, err := os.Stat(dir + "/" + name); (granted || strings.Contains(name, "-SNAPSHOT") || strings.HasSuffix(name, ".xml")) && err == nil {
			claim = append(claim, info.ModTime().UTC().String())
		}
	}
	return append(all, download{claim: strings.Join(claim, " "), files: []string{dir}, copy: func(c copier) (err error) {
		for _, name := range names {
			err = errors.Join(err, c.copy(dir+"/"+name, path.Join("maven", rel, name)))
		}
		return err
	}})
}

// linkRepository adds links to what is in the folder rel of a read-only repository. The folders of the project's
// own groups and artifacts become real ones, so that `mvn install` can add a version.
func linkRepository(links map[string]string, repository, rel string, groups []string) {
	for _, d := range listing(filepath.Join(repository, rel)) {
		child := path.Join(rel, d.Name())
		if d.IsDir() && slices.ContainsFunc(groups, func(group string) bool { return group == rel || fsutil.Within(child, group) }) {
			linkRepository(links, repository, child, groups)
		} else {
			links["repository/"+child] = filepath.Join(repository, child)
		}
	}
}
