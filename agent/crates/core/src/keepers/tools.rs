//! The tools that write objects in a cluster, each as its own source or docs describe it.

use super::marks::Mark;
use super::platforms::OPENSHIFT;
use super::terms::KeeperKind::{Admission, GitopsSource, HelmRelease, Operator};
use super::terms::Terms;

pub(super) struct Tool {
    pub mark: Mark,
    pub terms: Terms,
}

const IN_SOURCE: &str = "Make the change in the source of {}, and apply that.";
const IN_GIT: &str = "Make the change in the source of {}, and let it sync.";

const ARGO_CD: Terms = Terms::new("argo_cd", GitopsSource, "Argo CD application {}", IN_GIT);
const COPY: Terms =
    Terms::new("copy", Operator, "ConfigMap {}", "This is a copy, so make the change in {}.");
const TERRAFORM: Terms =
    Terms::new("terraform", GitopsSource, "the Terraform configuration", IN_SOURCE);

/// The first that fits counts. An operator copies its resource's labels to what it makes, and Flux
/// and Argo CD leave Helm's marks too.
pub(super) static TOOLS: &[Tool] = &[
    Tool {
        mark: Mark::Present {
            key: "config.openshift.io/inject-proxy",
            value: None,
            name: "proxy/cluster",
        },
        terms: OPENSHIFT,
    },
    Tool {
        mark: Mark::CustomOwner(Some("ClusterServiceVersion")),
        terms: Terms::new(
            "olm",
            Operator,
            "{}",
            "Make the change in spec.config.env of the Subscription that installs {}. Give \
             HTTP_PROXY, HTTPS_PROXY and NO_PROXY together, since one turns off the cluster's own.",
        ),
    },
    Tool {
        mark: Mark::CustomOwner(None),
        terms: Terms::new("custom_resource", Operator, "{}", "Make the change in the spec of {}."),
    },
    Tool { mark: Mark::Keys("reflector.v1.k8s.emberstack.com/reflects", ""), terms: COPY },
    Tool { mark: Mark::Keys("replicator.v1.mittwald.de/replicate-from", ""), terms: COPY },
    Tool {
        mark: Mark::Keys("generate.kyverno.io/policy-name", ""),
        terms: Terms::new(
            "kyverno",
            Operator,
            "Kyverno policy {}",
            "Make the change in {}, or in what it clones.",
        ),
    },
    Tool {
        mark: Mark::Keys("helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"),
        terms: Terms::new(
            "flux_helm",
            GitopsSource,
            "Flux HelmRelease {}",
            "Make the change in the values of {}, in its source, and let it sync.",
        ),
    },
    Tool { mark: Mark::TrackingId("argocd.argoproj.io/tracking-id"), terms: ARGO_CD },
    Tool { mark: Mark::Keys("argocd.argoproj.io/instance", ""), terms: ARGO_CD },
    // Before version 3, its only label was one that most charts set as well.
    Tool { mark: Mark::Manager("argocd", "app.kubernetes.io/instance"), terms: ARGO_CD },
    Tool {
        mark: Mark::Keys(
            "kustomize.toolkit.fluxcd.io/name",
            "kustomize.toolkit.fluxcd.io/namespace",
        ),
        terms: Terms::new("flux", GitopsSource, "Flux Kustomization {}", IN_GIT),
    },
    Tool {
        mark: Mark::Keys("meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
        terms: Terms::new(
            "helm",
            HelmRelease,
            "Helm release {}",
            "Make the change in the values of {}, and upgrade it.",
        ),
    },
    Tool {
        mark: Mark::Keys("kapp.k14s.io/app", ""),
        terms: Terms::new(
            "kapp",
            GitopsSource,
            "the kapp application with the label {}",
            IN_SOURCE,
        ),
    },
    Tool {
        mark: Mark::Present {
            key: "addonmanager.kubernetes.io/mode",
            value: Some("Reconcile"),
            name: "addon-manager",
        },
        terms: Terms::new(
            "addon_manager",
            Operator,
            "the cluster's add-on manager",
            "Make the change in the settings of the cluster's provider, since {} undoes any other.",
        ),
    },
    Tool { mark: Mark::Manager("Terraform", ""), terms: TERRAFORM },
    Tool { mark: Mark::Manager("HashiCorp", ""), terms: TERRAFORM },
    Tool {
        mark: Mark::Manager("pulumi", ""),
        terms: Terms::new("pulumi", GitopsSource, "the Pulumi stack", IN_SOURCE),
    },
    Tool {
        mark: Mark::AnyApplier,
        terms: Terms::new(
            "field_manager",
            GitopsSource,
            "the files that field manager {} applies",
            "Make the change in {}, and apply them.",
        ),
    },
    Tool {
        mark: Mark::AnyController,
        terms: Terms::new(
            "controller",
            Operator,
            "the controller whose field manager is {}",
            "Make the change in the settings of {}.",
        ),
    },
];

pub(super) const ADMISSION: Terms = Terms::new(
    "admission",
    Admission,
    "admission, probably by {}",
    "The pods get these variables at {}. Their templates lack them. Make the change there, \
     then restart the pods.",
);

pub(super) const ADMISSION_ON_AKS: Terms = Terms {
    id: "aks_admission",
    instruction: "The pods get these variables at {}. Their templates lack them. AKS's own \
                  webhook gives those of `az aks update --http-proxy-config`. Make the change \
                  there, then restart the pods.",
    ..ADMISSION
};
