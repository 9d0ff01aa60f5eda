{# The parts that several UWS documents share. #}
{% set namespaces = {
  "xmlns:uws": "http://www.ivoa.net/xml/UWS/v1.0",
  "xmlns:xlink": "http://www.w3.org/1999/xlink",
  "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
} | xmlattr %}
{% macro render_parameters(job, attributes="") %}
<uws:parameters{{ attributes }}>
  {% for name, value in job.parameters.items() %}
  <uws:parameter id="{{ name | lower }}">{{ value }}</uws:parameter>
  {% endfor %}
</uws:parameters>
{%- endmacro %}
{% macro render_results(job, url, attributes="") %}
<uws:results{{ attributes }}>
  {% if job.phase == "COMPLETED" %}
  <uws:result id="result" xlink:href="{{ url }}/async/{{ job.job_id }}/results/result"
              size="{{ job.result_bytes }}" mime-type="{{ job.media_type }}"/>
  {% endif %}
</uws:results>
{%- endmacro %}
{% macro render_run_id(job) %}
{% if "RUNID" in job.parameters %}<uws:runId>{{ job.parameters.RUNID }}</uws:runId>{% endif %}
{% endmacro %}
