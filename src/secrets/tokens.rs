//! The forms in which providers issue their secrets.

/// The greatest length of a token whose provider fixes none.
const ANY: usize = usize::MAX;

/// The marker's name, the prefixes, the least and the greatest length after them, and what may stand there besides
/// letters and digits. The rest must also look generated.
type Token = (
    &'static str,
    &'static [&'static str],
    usize,
    usize,
    &'static str,
);

#[rustfmt::skip]
pub const TOKENS: &[Token] = &[
    ("1password-key", &["A3-"], 36, 37, "-"),
    ("1password-token", &["ops_eyJ"], 100, ANY, "+/=-_"),
    ("adobe-secret", &["p8e-"], 32, 32, "-_"),
    ("age-key", &["AGE-SECRET-KEY-"], 50, ANY, ""),
    ("alibaba-access-key", &["LTAI"], 20, 20, ""),
    ("anthropic-key", &["sk-ant-"], 32, ANY, "-_"),
    ("artifactory-token", &["AKCp"], 69, 69, ""),
    ("artifactory-token", &["cmVmd"], 59, 59, ""),
    ("atlassian-token", &["ATATT3", "ATCTT3"], 100, ANY, "-_="),
    ("authress-key", &["scauth_", "authress_"], 50, ANY, "._+/=-"),
    ("aws-access-key", &["AKIA", "ASIA", "ABIA", "ACCA"], 16, 16, ""),
    ("aws-access-key", &["A3T"], 17, 17, ""),
    ("aws-bedrock-key", &["ABSK", "bedrock-api-key-"], 28, ANY, "+/="),
    ("azure-secret", &["7Q~", "8Q~"], 31, 34, "-_.~"),
    ("clojars-token", &["CLOJARS_"], 60, 60, ""),
    ("cloudflare-key", &["v1.0-"], 171, 171, "-"),
    ("databricks-token", &["dapi"], 32, 32, ""),
    ("defined-networking-key", &["dnkey-"], 70, ANY, "-_="),
    ("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], 60, ANY, ""),
    ("docker-token", &["dckr_pat_", "dckr_oat_"], 24, ANY, "-_"),
    ("doppler-token", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], 40, ANY, "-_."),
    ("duffel-token", &["duffel_test_", "duffel_live_"], 43, 43, "-_="),
    ("dynatrace-token", &["dt0c01."], 89, 89, "."),
    ("easypost-key", &["EZAK", "EZTK"], 54, 54, ""),
    ("facebook-token", &["EAAM", "EAAC"], 100, 400, ""),
    ("flutterwave-key", &["FLWSECK_TEST-", "FLWSECK-"], 12, 34, "-"),
    ("fly-token", &["fo1_"], 43, 43, "-_"),
    ("fly-token", &["fm1a_", "fm1r_", "fm2_"], 100, ANY, "+/="),
    ("frameio-token", &["fio-u-"], 64, 64, "-_="),
    ("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 30, ANY, ""),
    ("github-token", &["github_pat_"], 40, ANY, "_"),
    ("gitlab-session", &["_gitlab_session="], 32, 32, ""),
    ("gitlab-token", &["glpat-", "glrt-", "gldt-", "glptt-", "glcbt-", "glffct-", "glft-"], 20, ANY, "-_."),
    ("gitlab-token", &["glimt-", "glagent-", "gloas-", "glsoat-", "GR1348941"], 20, ANY, "-_"),
    ("google-key", &["AIza"], 35, ANY, "-_"),
    ("google-token", &["GOCSPX-", "ya29."], 24, ANY, "-_."),
    ("grafana-key", &["eyJrIjoi"], 70, ANY, "="),
    ("grafana-token", &["glc_"], 32, ANY, "+/="),
    ("grafana-token", &["glsa_"], 41, 41, "_"),
    ("groq-key", &["gsk_"], 48, ANY, ""),
    ("harness-key", &["pat.", "sat."], 68, 68, "-_."),
    ("heroku-key", &["HRKU-"], 36, ANY, "-_"),
    ("huggingface-token", &["hf_", "api_org_"], 30, ANY, ""),
    ("infracost-key", &["ico-"], 32, 32, ""),
    ("intra42-secret", &["s-s4t2ud-", "s-s4t2af-"], 64, 64, ""),
    ("linear-key", &["lin_api_"], 40, ANY, ""),
    ("newrelic-key", &["NRAK-", "NRII-"], 27, 32, "-"),
    ("notion-token", &["ntn_"], 46, ANY, ""),
    ("npm-token", &["npm_"], 36, ANY, ""),
    ("octopus-key", &["API-"], 26, 32, ""),
    ("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], 32, ANY, "-_"),
    ("openai-key", &["sk-"], 32, ANY, ""),
    ("openrouter-key", &["sk-or-v1-"], 32, ANY, ""),
    ("openshift-token", &["sha256~"], 43, 43, "-_"),
    ("perplexity-key", &["pplx-"], 48, ANY, ""),
    ("planetscale-token", &["pscale_tkn_", "pscale_oauth_", "pscale_pw_"], 32, ANY, "-_.="),
    ("postman-key", &["PMAK-"], 59, 59, "-"),
    ("prefect-key", &["pnu_", "pnb_"], 36, 36, ""),
    ("pulumi-token", &["pul-"], 40, 40, ""),
    ("pypi-token", &["pypi-"], 50, ANY, "-_"),
    ("readme-key", &["rdme_"], 70, 70, ""),
    ("rubygems-key", &["rubygems_"], 48, 48, ""),
    ("scalingo-token", &["tk-us-"], 48, 48, "-_"),
    ("sendgrid-key", &["SG."], 60, ANY, "-_.="),
    ("sendinblue-key", &["xkeysib-"], 81, 81, "-"),
    ("sentry-token", &["sntrys_", "sntryu_"], 64, ANY, "+/=_"),
    ("settlemint-token", &["sm_aat_", "sm_pat_", "sm_sat_"], 16, ANY, ""),
    ("shippo-token", &["shippo_live_", "shippo_test_"], 40, 40, ""),
    ("shopify-token", &["shpat_", "shpss_", "shpca_", "shppa_"], 32, ANY, ""),
    ("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxr-", "xoxo-", "xoxe-", "xapp-"], 18, ANY, "-"),
    ("slack-webhook", &["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/"], 40, ANY, "/+"),
    ("sonar-token", &["squ_", "sqp_", "sqa_"], 40, 40, ""),
    ("sourcegraph-token", &["sgp_"], 40, ANY, "_"),
    ("square-token", &["sq0atp-", "sq0csp-"], 22, 60, "-_"),
    ("square-token", &["EAAA"], 60, 60, "-_"),
    ("stripe-key", &["sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_", "whsec_"], 16, ANY, ""),
    ("supabase-token", &["sbp_", "sb_secret_"], 30, ANY, "-_"),
    ("teams-webhook", &[".webhook.office.com/webhookb2/"], 100, ANY, "-@/"),
    ("terraform-token", &[".atlasv1."], 60, ANY, "-_="),
    ("typeform-token", &["tfp_"], 40, ANY, "-_.="),
    ("vault-token", &["hvs.", "hvb."], 24, ANY, "-_"),
    ("yandex-key", &["AQVN"], 35, 38, "-_"),
];

/// The names under which providers' own tools print a key.
#[rustfmt::skip]
pub const LABELS: &[&str] = &[
    "SecretAccessKey", "secretAccessKey", "aws_secret_access_key", "AWS_SECRET_ACCESS_KEY",
    "SessionToken", "sessionToken", "aws_session_token", "AWS_SESSION_TOKEN",
    "AccountKey", "SharedAccessKey", "client-key-data", "_authToken",
];

/// Ids and keys that providers mean to be seen.
#[rustfmt::skip]
pub const PUBLIC_PREFIXES: &[&str] = &["price_", "prod_", "pk_live_", "pk_test_", "sb_publishable_"];
