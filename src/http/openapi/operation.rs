//! What a route says about itself.

use utoipa::openapi::path::{OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBody;
use utoipa::openapi::{Content, HeaderBuilder, HttpMethod, Paths, Ref, Required, ResponseBuilder};

use super::{schemas, security};
use crate::http::door::Needs;
use crate::wire::options::{Opt, Shape};
use crate::wire::{content, problem};

pub struct Operation {
    pub method: HttpMethod,
    pub path: String,
    pub id: String,
    pub options: &'static [Opt],
    builder: OperationBuilder,
    body: RequestBody,
}

impl Operation {
    pub fn new(
        method: HttpMethod,
        path: impl Into<String>,
        id: impl Into<String>,
        summary: impl Into<String>,
    ) -> Self {
        let (path, id) = (path.into(), id.into());
        let mut builder = OperationBuilder::new().operation_id(Some(&id)).summary(Some(summary));
        for (name, about) in [
            ("address", "`queue/<name>`, `topic/<name>` or `inbox/<id>`. Slashes may be encoded."),
            ("receipt", "From a receive with `lease`."),
        ] {
            if path.contains(&format!("{{{name}}}")) {
                let parameter = parameter(name, ParameterIn::Path, Shape::Text, about);
                builder = builder.parameter(parameter.required(Required::True));
            }
        }
        let refusal = Answer::problem(0, "A refusal or a failure.");
        let builder = builder.response("default", refusal.builder);
        Self { method, path, id, options: &[], builder, body: RequestBody::new() }
    }

    pub fn tag(self, tag: &str) -> Self {
        Self { builder: self.builder.tag(tag), ..self }
    }

    pub fn options(mut self, options: &'static [Opt]) -> Self {
        for spec in options.iter().map(|option| option.spec()) {
            let header = header_case(&format!("jms-{}", spec.name));
            let same = format!("The same as `{}`.", spec.name);
            // Generators would write a date in a header in HTTP's own format, or give up.
            let in_header = if let Shape::Time = spec.shape { Shape::Text } else { spec.shape };
            self.builder = self
                .builder
                .parameter(parameter(spec.name, ParameterIn::Query, spec.shape, spec.about))
                .parameter(parameter(&header, ParameterIn::Header, in_header, &same));
        }
        Self { options, ..self }
    }

    /// It takes an `Idempotency-Key`.
    pub fn idempotent(self) -> Self {
        let about =
            "A repeat with this key within 10 minutes does nothing, and gets the first answer.";
        self.header("Idempotency-Key", about)
    }

    /// It takes a header that is not an option.
    pub fn header(self, name: &str, about: &str) -> Self {
        let header = parameter(name, ParameterIn::Header, Shape::Text, about);
        Self { builder: self.builder.parameter(header), ..self }
    }

    pub fn body(mut self, content_type: &str, schema: Option<&str>) -> Self {
        self.body.content.insert(content_type.to_owned(), content_of(schema).into());
        self
    }

    /// Its body is a message. Generators take `*/*` for a type to send, so words say that instead.
    pub fn message(mut self) -> Self {
        let about = "The message's body, of any content type, or else its envelope.";
        self.body.description = Some(about.to_owned());
        self.body(content::BYTES, Some("Bytes")).body(content::ENVELOPE, Some("Envelope"))
    }

    pub fn answer(self, answer: Answer) -> Self {
        Self { builder: self.builder.response(answer.status.to_string(), answer.builder), ..self }
    }

    pub(super) fn add_to(self, paths: &mut Paths, needs: Needs) {
        let builder = security::state(self.builder, needs, self.options.contains(&Opt::Ticket));
        let body = Some(self.body).filter(|body| !body.content.is_empty());
        paths.add_path_operation(self.path, vec![self.method], builder.request_body(body));
    }
}

pub struct Answer {
    status: u16,
    builder: ResponseBuilder,
}

impl Answer {
    pub fn new(status: u16, about: &str) -> Self {
        Self { status, builder: ResponseBuilder::new().description(about) }
    }

    pub fn problem(status: u16, about: &str) -> Self {
        Self::new(status, about).content(problem::CONTENT_TYPE, Some("Problem"))
    }

    /// Generated clients parse every answer as the first type, so that one must suit them all.
    pub fn content(self, content_type: &str, schema: Option<&str>) -> Self {
        Self { builder: self.builder.content(content_type, content_of(schema)), ..self }
    }

    pub fn json(self, schema: &str) -> Self {
        self.content(content::JSON, Some(schema))
    }

    pub fn header(self, name: &str, about: &str) -> Self {
        let schema = Some(schemas::of_parameter(Shape::Text));
        let header = HeaderBuilder::new().schema(schema).description(Some(about)).build();
        Self { builder: self.builder.header(header_case(name), header), ..self }
    }
}

fn content_of(schema: Option<&str>) -> Content {
    Content::new(schema.map(Ref::from_schema_name))
}

fn parameter(name: &str, place: ParameterIn, shape: Shape, about: &str) -> ParameterBuilder {
    ParameterBuilder::new()
        .name(name)
        .parameter_in(place)
        .description(Some(about))
        .schema(Some(schemas::of_parameter(shape)))
}

/// `jms-reply-to` as people write it: `JMS-Reply-To`.
fn header_case(name: &str) -> String {
    let Some(rest) = name.strip_prefix("jms-") else { return name.to_owned() };
    rest.split('-').fold("JMS".to_owned(), |name, word| {
        let (first, rest) = word.split_at_checked(1).unwrap_or_default();
        format!("{name}-{}{rest}", first.to_uppercase())
    })
}
