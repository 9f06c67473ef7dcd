// Starts Swagger UI on this service's OpenAPI document.

// "Try it out" must call the service where the browser found it, path prefix included.
const root = new URL(".", location.href).href.replace(/\/$/, "");
const spec = await (await fetch("openapi.json")).json();

SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: root }] },
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null,
});
