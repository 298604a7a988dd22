//! The scenarios, in the order in which they run. Each also runs alone.

mod advice;
mod clients;
mod discovery;
mod healthy;
mod host_agent;
mod installation;
mod monitoring;
mod openshift;
mod outages;
mod owners;
mod probes;
mod proxies;
mod report;
mod second_node;
mod soak;
mod sources;
mod stored;
mod targets;
mod upgrade;

use anyhow::Result;

use crate::agent::Agent;
use crate::lab::Lab;

type Scenario = fn(&Lab, &mut Agent<'_>) -> Result<()>;

macro_rules! in_order {
    ($($module:ident::$name:ident),* $(,)?) => {
        &[$((concat!(stringify!($module), "::", stringify!($name)), $module::$name)),*]
    };
}

/// An agent writes only 25 Events at once, so the scenarios that look for one come early.
pub const ALL: &[(&str, Scenario)] = in_order![
    installation::the_image_is_all_that_must_be_set,
    probes::an_exec_probe_fires_the_probe_alert_and_the_application_does_not,
    probes::an_http_probe_names_the_probed_pod,
    probes::a_hook_is_a_probe_and_an_operators_command_is_not,
    sources::a_static_pod_is_named_after_its_manifest,
    sources::a_host_process_is_a_warning_on_the_node,
    sources::pods_are_named_after_their_workloads,
    sources::containers_are_named_from_their_first_instant,
    sources::a_pod_that_is_deleted_at_once_is_named,
    clients::helm_and_python_are_found_asking_for_the_api_server,
    clients::two_hundred_short_lived_curls_all_get_their_cause,
    clients::an_audit_in_the_agents_pod_covers_the_workloads_of_its_node,
    targets::targets_are_shown_as_objects,
    targets::name_dot_namespace_is_internal_only_while_the_service_exists,
    targets::the_clusters_own_entrances_count_only_when_the_proxy_fails,
    monitoring::an_external_request_is_counted_and_fires_nothing,
    monitoring::every_query_of_the_dashboard_returns_data,
    upgrade::the_released_chart_upgrades_with_its_values_file,
    upgrade::the_released_chart_upgrades_with_reused_values,
    installation::a_change_of_values_takes_effect,
    installation::the_agent_ignores_its_own_proxy_variables,
    installation::without_the_hosts_cgroups_the_agent_is_not_ready_and_says_why,
    installation::the_memlock_capability_is_added_only_for_an_old_kernel,
    installation::seccomp_is_lifted_only_for_an_old_cri_o,
    installation::no_pod_is_made_for_fargate_or_a_virtual_node,
    advice::each_origin_is_named_and_the_fix_made_there_ends_every_finding,
    healthy::the_usual_list_is_green_with_one_node_and_with_two_hundred,
    owners::a_helm_release_is_named_and_can_be_upgraded_and_rolled_back_afterwards,
    owners::pods_that_a_policy_changes_are_one_item,
    owners::an_operator_and_gitops_sources_are_named,
    owners::a_command_changes_nothing_once_someone_else_has_edited_its_object,
    stored::a_team_reads_its_own_faults_gets_the_same_fix_and_cannot_forge_one,
    stored::an_annotation_silences_one_workload_with_no_restart,
    stored::a_unit_that_was_mended_shows_as_mended_to_a_later_agent,
    soak::harmless_failures_wake_nobody_and_a_runtime_without_a_proxy_does,
    proxies::a_wrong_proxy_and_a_second_one_hide_nothing,
    proxies::netfilter_takes_its_proxies_from_pod_specs_and_from_openshift,
    discovery::a_proxy_that_is_a_service_is_matched_by_its_endpoints,
    discovery::other_nodes_are_listed_only_up_to_max_nodes,
    discovery::a_forbidden_source_is_logged_once_and_the_rest_goes_on,
    discovery::the_pools_of_calico_and_cilium_are_pod_ranges,
    openshift::its_objects_give_names_ranges_and_routes,
    outages::a_restart_without_the_api_server_classifies_from_memory,
    outages::capture_never_pauses_and_discovery_recovers,
    clients::a_relayed_call_names_its_pod_and_the_fix_mends_it,
    clients::an_api_server_with_a_proxy_is_found_asking_for_nodes_and_services,
    second_node::each_agent_sees_only_its_own_node,
    stored::old_faults_expire_and_none_is_written_when_findings_are_off,
    installation::uninstalling_leaves_no_program_attached,
    host_agent::with_no_flags_it_catches_python_helm_and_ansible,
];
