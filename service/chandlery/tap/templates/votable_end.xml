</STREAM></BINARY2></DATA>
</TABLE>
{% if has_overflow %}
<INFO name="QUERY_STATUS" value="OVERFLOW"/>
{% endif %}
</RESOURCE>
</VOTABLE>
