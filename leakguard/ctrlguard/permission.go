package ctrlguard

import (
	"context"
	"fmt"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A permission is the rights that one part needs, in the pod's namespace. The part
// tries its requests even if they were found missing, since they may be granted later.
type permission struct {
	// without says what is lost.
	without         string
	group, resource string
	// A part may create the resource. It may also get and update the object called name, if that is set.
	name string
	// patches says that it patches what it has created, if it may.
	patches bool

	reported sync.Once
}

// review asks the API server for the rights, and reports those that are missing. It is silent if it gets no answer.
func (p *permission) review(ctx context.Context, c *cluster) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	names := map[string]string{"create": ""} // by verb; RBAC cannot limit create by name
	if p.name != "" {
		names["get"], names["update"] = p.name, p.name
	}
	for verb, name := range names {
		review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: c.pod.Namespace, Verb: verb, Group: p.group, Resource: p.resource, Name: name},
		}}
		if err := c.client.Create(ctx, &review); err == nil && !review.Status.Allowed {
			p.report(c)
			return
		}
	}
}

// denied reports whether a request failed for lack of the rights, and logs that the first time.
func (p *permission) denied(c *cluster, err error) bool {
	if apierrors.IsForbidden(err) {
		p.report(c)
	}
	return apierrors.IsForbidden(err)
}

func (p *permission) report(c *cluster) {
	p.reported.Do(func() {
		c.log.Warn(fmt.Sprintf("running without %s, for lack of a rule in a Role of namespace %s", p.without, c.pod.Namespace), "add", p.yaml())
	})
}

func (p *permission) yaml() string {
	on := fmt.Sprintf("apiGroups: ['%s'], resources: [%s]", p.group, p.resource)
	verbs := "create"
	if p.patches {
		verbs += ", patch"
	}
	rules := []string{fmt.Sprintf("{%s, verbs: [%s]}", on, verbs)}
	if p.name != "" {
		rules = append(rules, fmt.Sprintf("{%s, resourceNames: ['%s'], verbs: [get, update]}", on, p.name))
	}
	return "rules: [" + strings.Join(rules, ", ") + "]"
}
