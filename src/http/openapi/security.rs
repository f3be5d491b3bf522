//! How the document says who may call.

use utoipa::openapi::path::OperationBuilder;
use utoipa::openapi::security::{
    ApiKey, ApiKeyValue, HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme,
};

use crate::gateway::access::Right;
use crate::http::door::Needs;

pub fn schemes() -> [(&'static str, SecurityScheme); 3] {
    let http = |scheme, about: &str| {
        SecurityScheme::Http(HttpBuilder::new().scheme(scheme).description(Some(about)).build())
    };
    let ticket = ApiKeyValue::with_description("ticket", "From `POST /jms/ticket/{address}`.");
    [
        ("bearer", http(HttpAuthScheme::Bearer, "A token or a JWT, if the gateway asks for one.")),
        ("basic", http(HttpAuthScheme::Basic, "Any user, with a token or a JWT as the password.")),
        ("ticket", SecurityScheme::ApiKey(ApiKey::Query(ticket))),
    ]
}

/// Each requirement names the grant as its role. Any one of the requirements is enough.
pub fn state(operation: OperationBuilder, needs: Needs, takes_ticket: bool) -> OperationBuilder {
    let roles = match needs {
        Needs::Nothing => return operation.securities(Some([])),
        Needs::Credential => vec![None],
        Needs::Grant(Right::Monitor) => Right::ALL.map(Some).to_vec(),
        Needs::Grant(right) => vec![Some(right)],
    };
    let schemes = ["bearer", "basic"].into_iter().chain(takes_ticket.then_some("ticket"));
    let requirements = schemes.flat_map(|scheme| {
        let with = move |role: &Option<Right>| {
            SecurityRequirement::new(scheme, role.map(|right| right.to_string()))
        };
        roles.iter().map(with)
    });
    operation.securities(Some(requirements))
}
